"""Turns changes into the text of an alert: a paragraph for each cause, the open gaps, and what to do next.

A subject is the layer or job that a change is about.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from consistencia_assets.core.text import count_of, defuse_markup
from consistencia_assets.systems.notifications import AlertType
from consistencia_assets.tracking.alerts.subjects import Subject, run_again
from consistencia_assets.warehouse.interface import Row

_GRAVEST_FIRST: tuple[AlertType, ...] = ("failure", "warning", "success")
# The most names of subjects that a paragraph lists, and the most layers whose open gaps a message gives.
_MOST_NAMES = 30
_MOST_LAYERS_WITH_GAPS = 5


@dataclass(frozen=True)
class Shared:
    """What a change can have in common with those of other layers. Equal ones are put into one paragraph."""

    # The words that follow the number of layers, as in "25 feeds failed".
    predicate: str
    # The error, without anything that is particular to one layer.
    cause: str = ""


@dataclass(frozen=True)
class Change:
    """One piece of news about one subject."""

    subject: Subject
    # A sentence without its full stop. It opens the paragraph, and may be the message's title.
    headline: str
    type: AlertType
    # Further lines of the paragraph.
    details: list[str] = field(default_factory=list)
    # What someone on call does first, as a clause or a command.
    step: str | None = None
    # Whether the subject must then be started again.
    needs_a_run: bool = False
    # What the change may have in common with those of other layers. None gives it a paragraph of its own.
    shared: Shared | None = None


@dataclass(frozen=True)
class Message:
    """An alert as it is sent."""

    title: str
    body: str
    type: AlertType = "warning"


def paragraphs(changes: Sequence[Change]) -> list[list[Change]]:
    """The changes of each paragraph, in their order. Changes of layers that have one cause share a paragraph."""
    groups: dict[object, list[Change]] = defaultdict(list)
    for position, change in enumerate(changes):
        can_share = change.shared and change.subject.layer
        # A change that cannot share a paragraph is keyed by its position, which no other change has.
        groups[(change.shared, change.type, change.step) if can_share else position].append(change)
    return list(groups.values())


def message(changes: Sequence[Change], gap_counts: Mapping[str, Row], url: str | None) -> Message:
    """One message for the changes, of which there must be at least one. The gravest gives it its title and type.

    `gap_counts` has, by the name of the layer, its counts of gaps: `abiertos` are open, and `aceptados` are those among
    them that are acknowledged. `url` is a link to Dagster.
    """
    groups = paragraphs(changes)
    by_gravity = sorted(groups, key=lambda group: _GRAVEST_FIRST.index(group[0].type))
    lines = [line for group in groups for line in (f"{_headline(group)}.", *_details(group), "")]
    lines += filter(None, [_open_gaps([change.subject for change in changes], gap_counts), url])
    # The distinct steps, the gravest first.
    steps = dict.fromkeys(filter(None, map(_step, by_gravity))) or ["consistencia status"]
    more = f" (and {len(groups) - 1} more)" if len(groups) > 1 else ""
    title = f"consistencia: {_headline(by_gravity[0])}{more}"
    return Message(title, "\n".join([*lines, *(f"Next: {step}" for step in steps)]), by_gravity[0][0].type)


def _subjects(group: Sequence[Change]) -> list[Subject]:
    """The distinct subjects of a paragraph. One layer may have failed twice for the same cause."""
    return list({change.subject.name: change.subject for change in group}.values())


def _headline(group: Sequence[Change]) -> str:
    """A paragraph's first line: that of its change or, for several subjects, one such as "25 feeds failed"."""
    subjects, shared = _subjects(group), group[0].shared
    if len(subjects) == 1 or not shared:
        return group[0].headline
    nouns = {subject.noun for subject in subjects}
    return f"{count_of(len(subjects), nouns.pop() if len(nouns) == 1 else 'layer')} {shared.predicate}"


def _details(group: Sequence[Change]) -> list[str]:
    """A paragraph's further lines. For several subjects, they are their names and the details of one of them."""
    names = [subject.name for subject in _subjects(group)]
    # The change with the most lines is the example, so that a line about a degraded system is not left out.
    example = max(group, key=lambda change: len(change.details))
    if len(names) == 1:
        return example.details
    rest = f" and {len(names) - _MOST_NAMES:,} more" if len(names) > _MOST_NAMES else ""
    listed = f"They are {', '.join(names[:_MOST_NAMES])}{rest}."
    if not example.details:
        return [listed]
    return [listed, f"They have one cause. For {example.subject.name}:", *example.details]


def _step(group: Sequence[Change]) -> str:
    """What someone on call should do about a paragraph. It is empty if there is nothing to do."""
    step = group[0].step
    again = run_again(_subjects(group)) if group[0].needs_a_run else None
    return ", then ".join(filter(None, [step and defuse_markup(step), again]))


def _open_gaps(subjects: Sequence[Subject], gap_counts: Mapping[str, Row]) -> str | None:
    """The line that says how many gaps are open in the subjects' layers, or None if only acknowledged ones are.

    A message about a job, such as a repair, gives the gaps of all layers.
    """
    names = {subject.name for subject in subjects} if all(subject.layer for subject in subjects) else gap_counts.keys()
    rows = {name: row for name, row in gap_counts.items() if name in names}
    by_layer = sorted(((row["abiertos"] - row["aceptados"], name) for name, row in rows.items()), reverse=True)
    by_layer = [(count, name) for count, name in by_layer if count]
    if not by_layer:
        return None
    where = f" in {by_layer[0][1]}"
    if len(by_layer) > 1:
        most = ", ".join(f"{name} {count:,}" for count, name in by_layer[:_MOST_LAYERS_WITH_GAPS])
        where = f" ({'the most: ' if len(by_layer) > _MOST_LAYERS_WITH_GAPS else ''}{most})"
    acknowledged = sum(row["aceptados"] for row in rows.values())
    besides = f", besides {acknowledged:,} acknowledged" if acknowledged else ""
    return f"Open now: {count_of(sum(count for count, _ in by_layer), 'gap')}{where}{besides}."
