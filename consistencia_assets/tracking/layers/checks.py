"""The checks that a layer declares, as plain data. defs/checks/ makes Dagster's asset checks of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from consistencia_assets.core.text import count_of
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.examples import Examples
from consistencia_assets.tracking.layers.results import Findings
from consistencia_assets.tracking.runs.record import Details
from consistencia_assets.warehouse.interface import Row

F = TypeVar("F", bound=Findings)


@dataclass(frozen=True)
class Rule(Generic[F]):
    """Something that is true of all valid findings. Findings that break a rule are not published."""

    name: str
    description: str
    # Yields a clause for each way in which the findings break the rule.
    problems: Callable[[F], Iterator[str]]


@dataclass(frozen=True)
class GapCheck:
    """The words of the check that fails while the layer has an open gap. Every layer has one."""

    name: str
    description: str
    # The word for the thing that a gap is about, such as "key", and what is wrong with it, such as "missing in the
    # copy".
    noun: str
    fault: str

    def describe(self, count: int) -> str:
        """That many gaps as a clause, such as "2 keys are missing in the copy"."""
        return f"{count_of(count, f'{self.noun} is', f'{self.noun}s are')} {self.fault}"


@dataclass(frozen=True)
class Assessment:
    """What a check makes of a run."""

    # The number of things that are wrong. The check passes if this is zero.
    count: int
    # For someone on call: what the count means, whether it is urgent, and the next step.
    advice: str
    # Rows that show where the most is wrong.
    worst: Sequence[Row] = ()
    # A failed check turns the layer red in the lineage if it is urgent, and otherwise only warns.
    is_urgent: bool = True


@dataclass(frozen=True)
class ExtraCheck(Generic[F]):
    """A check of the latest current run, besides the checks on gaps that every layer has."""

    name: str
    description: str
    # Takes the run's findings, the details of its record, and the prefix that goes before the names of our jobs.
    assess: Callable[[F, Details, str], Assessment]
    # Reads what the check shows if it fails. It takes the findings, the run's row of the summary, and the details.
    examples: Callable[[Systems, F, Row, Details], Examples]


@dataclass(frozen=True)
class FailedCheck:
    """An extra check, or one that the user has declared for a feed's table, that fails now."""

    name: str
    is_urgent: bool = False
    # For a feed's check that could be run, the number of rows that fail it.
    rows: int = 0


@dataclass(frozen=True)
class LayerChecks(Generic[F]):
    """Every check that one layer declares."""

    gaps: GapCheck
    extra: Sequence[ExtraCheck[F]] = ()
    # Rules are checked between the step that compares and the one that publishes. Only a layer with snapshots has those
    # as separate steps, so no other layer can have rules.
    rules: Sequence[Rule[F]] = ()
