"""What a person, or the sensor, asks a repair to send.

A pass is one round of sending repair messages to the pipeline, which is whatever writes the copy. A route is the way by
which the messages reach one pipeline. A pass first makes a plan, which is a table of candidates: the records that it
may send. Most candidates are open gaps. A person can also ask for a record that has no open gap, as with --id.
"""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import ClassVar

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.repair.messages import LONGEST_TAG
from consistencia_assets.tracking.repair.route import Route
from consistencia_assets.warehouse.interface import Query, Row, WorkTable
from consistencia_assets.warehouse.sql import Fragment
from consistencia_assets.warehouse.work import WorkArea


class Selection:
    """Selects every open gap and nothing else. A subclass can name particular gaps, or add records that have no gap."""

    # For each reason that `other_records` can give, the end of the sentence "Left out: 3 that …".
    left_out_reasons: ClassVar[Mapping[str, str]] = {}

    def applies_to(self, layer: Layer) -> bool:
        """Whether a pass that names no layer is about this one."""
        return True

    def named_gaps(self) -> Fragment | None:
        """An SQL condition on a gap's state, named `gap`, that the selected gaps meet. None selects every gap."""
        return None

    def other_records(
        self, systems: Systems, groups: Sequence[str], chosen_gaps: Query, were_gaps: Sequence[Row]
    ) -> Query | None:
        """The records that are to be sent although they have no open gap, or None if there are none.

        `groups` limits them, unless it is empty. `chosen_gaps` has the gaps that are in the plan already. `were_gaps`
        has the named gaps as they were before this pass looked them up again, which may have closed some.

        The query has these columns of a Candidate: layer, group_name, kind, found_at, uuid, id, uuid_original,
        id_original, expected_version and rows_before. It also has `written_at`, when the record was last written, and
        `left_out`, the reason not to send it or NULL.
        """
        return None

    def require_found(self, work: WorkArea, planned: WorkTable, groups: Sequence[str]) -> None:
        """Raises if something that was asked for by name is not among the planned candidates."""


@dataclass(frozen=True, kw_only=True)
class Choice:
    """Which records a pass sends. The default is each open gap with no acknowledgement and no message on its way."""

    # None means every layer that has a repair.
    layer: Layer | None = None
    # No groups means every group.
    groups: tuple[str, ...] = ()
    selection: Selection = field(default_factory=Selection)
    # Leaves out the records that were written before this time.
    written_since: datetime | None = None
    # The most messages to send.
    limit: int | None = None
    # A label for the pass, stored with each message. A tag that is new to a gap sends that gap again, even while an
    # earlier message is on its way.
    tag: str | None = None
    # An automatic pass is one that nobody watches. It sends only persistent gaps that have attempts left, and it keeps
    # to the limits in due.py, such as REPROCESS_MAX messages in a day.
    automatic: bool = False

    def __post_init__(self) -> None:
        if self.layer and not self.layer.repair:
            raise BadRequest(f"Gaps of {self.layer.name} cannot be reprocessed: {self.layer.no_repair_because}.")
        if self.tag is not None and not re.fullmatch(rf"[\w.-]{{1,{LONGEST_TAG}}}", self.tag, re.ASCII):
            raise BadRequest(
                f"--tag is at most {LONGEST_TAG} letters, digits, dots, dashes or underscores,"
                f" so that `webhook_uuid` fits in 50 characters. {self.tag!r} is too long, or has others."
            )
        if self.limit is not None and self.limit < 1:
            raise BadRequest("--limit must be 1 or more, such as 500.")


def by_route(layers: Sequence[Layer]) -> dict[Route, list[Layer]]:
    """Each route with the layers that share it. Layers that have no repair are left out."""
    routes: dict[Route, list[Layer]] = {}
    for layer in layers:
        if layer.repair:
            routes.setdefault(layer.repair, []).append(layer)
    return routes
