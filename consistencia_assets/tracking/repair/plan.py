"""Works out what a pass would send, and why it leaves the rest out. Planning writes nothing but work tables.

A pass is one round of sending repair messages to the pipeline, which is whatever writes the copy. A route is the way by
which they reach it. A `Choice` says what the pass is about, and a candidate is a record that it may send: an open gap,
or a record without a gap that the choice's `selection` adds, such as a document that is out of date.
"""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta

from consistencia_assets.core.text import count_of
from consistencia_assets.core.times import EPOCH
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer, gaps_of
from consistencia_assets.tracking.ledgers import ATTEMPTS, CANARIES
from consistencia_assets.tracking.repair.candidate import Candidate
from consistencia_assets.tracking.repair.choice import Choice, by_route
from consistencia_assets.tracking.repair.messages import new_mark
from consistencia_assets.warehouse.clock import Clock
from consistencia_assets.warehouse.interface import Query, Row, WorkTable
from consistencia_assets.warehouse.sql import sql_file
from consistencia_assets.warehouse.work import WorkArea

# For each reason to leave a candidate out, the end of the sentence "Left out: 3 that …".
_LEFT_OUT_REASONS = {
    "on_their_way": "were sent less than a settle buffer ago (a new --tag sends them again)",
    # The option's name means "load_dts since".
    "written_earlier": "were written before --load-dts-desde",
    "acknowledged": "are acknowledged (ack --undo takes that back)",
    "over_the_limit": "are over --limit",
}
# A limit that no plan reaches, and that still fits in an INT64.
_NO_LIMIT = 2**62


@dataclass(frozen=True)
class Plan:
    """The figures of what a pass would send."""

    # A row for each layer and group, with the columns layer, rfc (the group) and messages. The largest comes first.
    by_group: list[Row]
    # How many candidates are left out for each reason, and the words that explain each reason.
    left_out: Counter[str]
    reasons: Mapping[str, str]
    # One of the messages. It is None if there is nothing to send, or none that may be shown.
    sample: Row | None
    # What the layers call a group.
    group_noun: str
    # How long the pipeline would take over the messages, or None if its speed is not known.
    duration: timedelta | None

    @classmethod
    def joined(cls, plans: Sequence["Plan"]) -> "Plan":
        """The plan of several passes, each by its own route."""
        durations = [plan.duration for plan in plans if plan.duration is not None]
        return cls(
            by_group=sorted((row for plan in plans for row in plan.by_group), key=lambda row: -row["messages"]),
            left_out=sum((plan.left_out for plan in plans), Counter()),
            reasons={reason: words for plan in plans for reason, words in plan.reasons.items()},
            sample=next((plan.sample for plan in plans if plan.sample), None),
            group_noun=plans[0].group_noun if len({plan.group_noun for plan in plans}) == 1 else "group",
            duration=max(durations) if len(durations) == len(plans) else None,
        )

    @property
    def messages(self) -> int:
        return sum(row["messages"] for row in self.by_group)

    def lines(self) -> Iterator[str]:
        """The plan in a few sentences."""
        if self.messages:
            groups = len({row["rfc"] for row in self.by_group} - {""})
            # A comparison without `group_by` has one group, with no name.
            for_groups = f" for {count_of(groups, self.group_noun)}" if all(row["rfc"] for row in self.by_group) else ""
            estimate = f": about {self.duration} of the pipeline" if self.duration else ""
            yield f"{count_of(self.messages, 'message')}{for_groups}{estimate}."
        else:
            yield "There is nothing to send."
        for reason, count in self.left_out.items():
            yield f"Left out: {count:,} that {self.reasons[reason]}."


def chosen_gaps(systems: Systems, layers: Sequence[Layer], choice: Choice) -> Query:
    """The layers' open gaps that the choice is about, as candidates with a column `left_out`."""
    settings = systems.settings
    return sql_file(
        "tracking/repair/chosen_gaps.sql",
        states=gaps_of(systems, layers).own_states(choice.groups),
        attempts=systems.report_dataset.table(ATTEMPTS),
        unsendable=[
            ([layer.name for layer in own_layers], route.why_unsendable())
            for route, own_layers in by_route(layers).items()
        ],
        is_named=choice.selection.named_gaps(),
        automatic=choice.automatic,
        most_attempts=settings.reprocess_attempts,
        written_since=choice.written_since or EPOCH,
        tag=choice.tag or "",
        now=settings.now(),
        latest_plausible=Clock.of(settings).latest_plausible,
    )


def plan_candidates(
    systems: Systems, work: WorkArea, layers: Sequence[Layer], choice: Choice, were_gaps: Sequence[Row] = ()
) -> WorkTable:
    """Every candidate of the choice. Those that are not to be sent have the reason in the column `left_out`.

    A pass first looks its gaps up again, which may close some. `were_gaps` has the gaps that the person named, as they
    were before that, so that a named record whose gap has just closed is left out as repaired.
    """
    gaps, others = chosen_gaps(systems, layers, choice), None
    if selected := choice.selection.other_records(systems, choice.groups, gaps, were_gaps):
        others = work.build("other_candidates", _as_candidates(systems, selected, choice))
    query = sql_file(
        "tracking/repair/planned.sql",
        gaps=gaps,
        others=others,
        canaries=systems.report_dataset.table(CANARIES),
        limit=min(choice.limit or _NO_LIMIT, _NO_LIMIT),
    )
    planned = work.build("planned", query)
    choice.selection.require_found(work, planned, choice.groups)
    return planned


def summarise(
    systems: Systems,
    work: WorkArea,
    layers: Sequence[Layer],
    choice: Choice,
    planned: WorkTable,
    *,
    for_the_terminal: bool = False,
) -> Plan:
    """The figures of the table that `plan_candidates` made. `for_the_terminal` is as for `Repair.plan`."""
    by_group, left_out = [], Counter[str]()
    for row in work.rows(sql_file("tracking/repair/plan_counts.sql", planned=planned)):
        if reason := row.pop("left_out"):
            left_out[reason] += row["messages"]
        else:
            by_group.append(row)
    reasons = {**_LEFT_OUT_REASONS, **choice.selection.left_out_reasons}
    for route in by_route(layers):
        reasons.update(route.left_out_reasons)
    shown = [layer for layer in layers if for_the_terminal or layer.public_group_noun]
    nouns = {layer.public_group_noun or "group" for layer in layers}
    return Plan(
        by_group=by_group,
        left_out=left_out,
        reasons=reasons,
        sample=_sample_message(systems, work, shown, choice, planned),
        group_noun=nouns.pop() if len(nouns) == 1 else "group",
        duration=_estimate_duration(layers, by_group),
    )


def still_to_send(systems: Systems, work: WorkArea, layers: Sequence[Layer], planned: WorkTable) -> WorkTable:
    """The planned candidates that are not left out, and whose gaps have not been closed since the plan was made."""
    closures = gaps_of(systems, layers).closures()
    return work.build(
        "still_to_send", sql_file("tracking/repair/still_to_send.sql", planned=planned, closures=closures)
    )


def _as_candidates(systems: Systems, selected: Query, choice: Choice) -> Query:
    """The `selected` records, none of which has an open gap, as candidates with the same columns as `chosen_gaps`."""
    settings = systems.settings
    return sql_file(
        "tracking/repair/other_candidates.sql",
        selected=selected,
        attempts=systems.report_dataset.table(ATTEMPTS),
        overdue_before=settings.now() - timedelta(hours=settings.settle_buffer_hours),
        written_since=choice.written_since or EPOCH,
        tag=choice.tag or "",
    )


def _sample_message(
    systems: Systems, work: WorkArea, layers: Sequence[Layer], choice: Choice, planned: WorkTable
) -> Row | None:
    """The message for one of the candidates that are to be sent, to show with the plan. None if there is none."""
    routes = {layer.name: layer.repair for layer in layers if layer.repair and layer.repair.may_show_a_message}
    for row in work.read(planned) if routes else ():
        if not row.pop("left_out") and row["layer"] in routes:
            candidate = Candidate(**row)
            mark = new_mark(candidate, choice.tag, systems.settings.timezone)
            return routes[candidate.layer].messages(systems, [(candidate, mark)])[0]
    return None


def _estimate_duration(layers: Sequence[Layer], by_group: Sequence[Row]) -> timedelta | None:
    """How long the pipelines would take over the planned messages, or None unless the speed of each is known."""
    seconds = 0
    for route, own_layers in by_route(layers).items():
        names = {layer.name for layer in own_layers}
        if messages := sum(row["messages"] for row in by_group if row["layer"] in names):
            if not route.messages_per_second:
                return None
            seconds += math.ceil(messages / route.messages_per_second)
    return timedelta(seconds=seconds)
