"""What the sensors and `tick` may repair and verify by themselves. It is all read from the warehouse's ledgers."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import timedelta
from typing import Literal

from consistencia_assets.core.settings import Settings
from consistencia_assets.invoices.repair import canaries
from consistencia_assets.invoices.repair.plan import Choice
from consistencia_assets.store.work import WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer, gaps_of

# Two homes share no lock, so a pass counts as under way for this long after its latest message. That is longer than
# it waits for its canaries and then for a control message.
_PASS_TIME = timedelta(minutes=30)

Hold = Literal["not_applied", "over_the_limit", "under_way", "canaries_missing"]


@dataclass(frozen=True)
class Due:
    # The persistent gaps that have attempts left, and no message on its way.
    gaps: int = 0
    # It changes when those gaps do.
    fingerprint: int | None = None
    # Why they may not be sent now, if they may not.
    held_back: Hold | None = None
    # The gaps that were sent, and that no look has yet found mended or overdue.
    to_verify: int = 0
    # The automatic passes of today that stopped at their canaries.
    stopped_passes: int = 0


def due_automatically(systems: Systems, in_use: Sequence[Layer]) -> Due:
    settings, choice = systems.settings, Choice(automatic=True, in_use=in_use)
    if not (choice.layers and gaps_of(systems, choice.layers).exist):
        return Due()
    work = choice.on(WorkArea(systems)).given(under_way_since=settings.now() - _PASS_TIME)
    [row] = work.rows("invoices/repair/due_automatically.sql")
    held_back: Hold | None = None
    if not settings.reprocess_apply:
        held_back = "not_applied"
    elif row["due"] + row["sent_today"] > settings.reprocess_max:
        held_back = "over_the_limit"
    elif row["recent_messages"]:
        held_back = "under_way"
    elif row["due"] and row["stopped_passes"] and _canaries_are_missing(work):
        held_back = "canaries_missing"
    return Due(row["due"], row["fingerprint"], held_back, row["to_verify"], row["stopped_passes"])


def is_overtaken(work: WorkArea) -> bool:
    """Whether a pass in another home sent its canaries just before this one did. Only the first of them goes ahead."""
    since = work.systems.settings.now() - _PASS_TIME
    [row] = work.given(under_way_since=since, pass_id=work.id).rows("invoices/repair/earlier_canaries.sql")
    return bool(row["canaries"])


def why_held_back(hold: Hold, settings: Settings) -> str:
    """A clause, to follow "since"."""
    return {
        "not_applied": "REPROCESS_APPLY is not true",
        "over_the_limit": f"that would make over REPROCESS_MAX, {settings.reprocess_max:,}, in a day",
        "under_way": f"another repair is under way, or was in the last {_PASS_TIME // timedelta(minutes=1)} minutes",
        "canaries_missing": "the canaries that were sent today have not arrived",
    }[hold]


def _canaries_are_missing(work: WorkArea) -> bool:
    """Pub/Sub keeps them while the pipeline is off, so their arrival shows that someone has started it."""
    return not canaries.have_arrived(work.systems, work.rows("invoices/repair/awaited_canaries.sql"))
