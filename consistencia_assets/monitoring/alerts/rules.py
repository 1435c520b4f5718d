"""Which changes are worth a message. Pure: each rule is given what was said before, and updates it."""

import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta

from pydantic import BaseModel

from consistencia_assets.compare.layer import Layer
from consistencia_assets.connectors.warehouse.interface import Row
from consistencia_assets.core.text import inert
from consistencia_assets.runs.record import RunRecord, total

_WORST = 5
# A rise in one of these is news.
_WATCHED = (
    "persistentes_alguna_vez",
    "ya_no_aceptados",
    "ultima_caducidad",
    "agotados_alguna_vez",
    "vencidos",
    "aceptados",
)


class Said(BaseModel):
    """What the messages so far have told of one layer or job."""

    # The cause, without its counts, times and request ids.
    failure: str | None = None
    stale: bool = False
    rfcs_not_compared: set[str] = set()
    gap_counts: dict[str, int] = {}
    # While an alert stands, the counts that must reach zero for it to end.
    awaited: set[str] = set()
    # Of the job reprocess: whether more gaps are due than it may send in a day.
    over_the_limit: bool = False


@dataclass(frozen=True)
class Change:
    headline: str
    details: list[str] = field(default_factory=list)
    command: str | None = None


@dataclass(frozen=True)
class Message:
    title: str
    body: str


def failure(subject: str, error: str, said: Said) -> Iterator[Change]:
    cause = re.sub(r"\(request id .*?\)|\S*\d\S*", "", error)
    if said.failure != cause:
        said.failure = cause
        yield Change(f"{subject} failed", [inert(error)], "consistencia doctor")


def recovery(subject: str, said: Said) -> Iterator[Change]:
    if said.failure is not None or said.stale:
        said.failure, said.stale = None, False
        yield Change(f"{subject} runs again")


def loads_again(feed: str, said: Said) -> Iterator[Change]:
    """Only a proof ends its staleness."""
    if said.failure is not None:
        said.failure = None
        yield Change(f"{feed} loads again")


def staleness(layer: Layer, said: Said) -> Iterator[Change]:
    if layer.schedule and not said.stale:
        said.stale, hours = True, round(layer.schedule.stale_after / timedelta(hours=1))
        yield Change(f"{layer.name} is stale: no complete run for {hours} hours", [], f"consistencia run {layer.name}")


def findings(layer: Layer, record: RunRecord, said: Said, alert_min: int) -> Iterator[Change]:
    details = record.details
    if (opened := total(details.new_gaps, "nuevos")) >= alert_min:
        said.awaited.add("sin_explicar")
        yield _about_gaps(layer, f"{opened:,} new gap(s) at once", details.new_gaps, "nuevos")
    if rows := details.newly_quarantined:
        kinds = [f"{row['records']:,} in the {row['source']} with {inert(row['error'])}" for row in rows[:20]]
        where = "They are in the report's table invoices_consistency_quarantine."
        headline = f"{layer.name}: {total(rows, 'records'):,} record(s) newly quarantined"
        yield Change(headline, [*kinds, where], "consistencia status")
    yield from _comparability(layer, record, said)


def _comparability(layer: Layer, record: RunRecord, said: Said) -> Iterator[Change]:
    rows, known = record.details.not_compared, said.rfcs_not_compared
    to_blame = [] if record.completo else [row for row in rows if row["estado"] == "error"] or rows
    blamed = {row["rfc"] for row in to_blame}
    blamed |= {row["rfc"] for row in rows if row.get("is_news")}
    new = [row for row in rows if row["rfc"] not in known and (row["was_compared"] or row["rfc"] in blamed)]
    covers_all = record.actual and layer.covers_all_keys
    still = known & {row["rfc"] for row in rows} if covers_all else known
    if new:
        causes = [inert(f"{row['rfc']}: {row['error'] or row['estado']}") for row in new[:_WORST]]
        rerun = f"consistencia run {layer.name}" + ("" if layer.covers_all_keys else " --rfc RFC")
        yield Change(f"{layer.name}: {len(new):,} more {layer.groups_are}(s) could not be compared", causes, rerun)
    elif known and not rows and covers_all:
        yield Change(f"{layer.name}: every {layer.groups_are} can be compared again")
    said.rfcs_not_compared = still | {row["rfc"] for row in new}


def gaps(layer: Layer, counts: Row, worst: Callable[[], Sequence[Row]], said: Said) -> Iterator[Change]:
    """`counts` is the layer's row of `GapCounts.by_layer`, and `worst` gives its open gaps by group."""
    new = {name: counts[name] - said.gap_counts.get(name, 0) for name in _WATCHED}
    said.gap_counts = {name: counts[name] for name in _WATCHED if counts[name]}
    # One acknowledgement may have lapsed as another was renewed.
    lapsed = max(new["ya_no_aceptados"], int(new["ultima_caducidad"] > 0))
    if (persistent := min(max(new["persistentes_alguna_vez"], lapsed), counts["persistentes"])) > 0:
        said.awaited.add("persistentes")
        what = f"{persistent:,} more persistent gap(s), {counts['persistentes']:,} in all"
        yield _about_gaps(layer, what, worst(), "persistentes")
    if (used_up := min(new["agotados_alguna_vez"], counts["agotados"])) > 0:
        yield _about_gaps(layer, f"{used_up:,} gap(s) used up their attempts (agotado)", worst(), "agotados")
    if new["vencidos"] > 0:
        what = f"{layer.name}: {new['vencidos']:,} gap(s) {layer.gaps_expire_as} (vencido)"
        yield Change(what, ["They are in the report's view faltantes_historial."], "consistencia status")
    if said.awaited and not any(counts[name] for name in said.awaited):
        said.awaited = set()
        if new["aceptados"] <= 0:  # An acknowledgement is no repair.
            ended = "are no longer open, though not all were repaired" if new["vencidos"] > 0 else "are closed"
            yield Change(f"{layer.name}: the gaps that were reported {ended}", [f"{counts['abiertos']:,} open now."])


def _about_gaps(layer: Layer, what: str, groups: Sequence[Row], count: str) -> Change:
    worst = sorted((row for row in groups if row[count]), key=lambda row: -row[count])[:_WORST]
    named = ", ".join(f"{inert(row['rfc'][:40])} ({row[count]:,})" for row in worst)
    details = [f"Worst {layer.groups_are}s: {named}"] if worst and layer.groups_are else []
    if reason := layer.no_repair_because:
        details.append(f"{reason[0].upper()}{reason[1:]}.")
    return Change(f"{layer.name}: {what}", details, f"consistencia investigate --layer {layer.name}")


def message(changes: Sequence[Change], url: str | None) -> Message:
    lines = [line for change in changes for line in (f"{change.headline}.", *change.details, "")]
    command = next((change.command for change in changes if change.command), "consistencia status")
    more = f" (and {len(changes) - 1} more)" if len(changes) > 1 else ""
    return Message(
        f"consistencia: {changes[0].headline}{more}", "\n".join([*lines, *filter(None, [url]), f"Next: {command}"])
    )
