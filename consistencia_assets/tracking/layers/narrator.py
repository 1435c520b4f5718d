"""How a layer puts its runs into words. The command line and Dagster show what a narrator gives them, for any layer."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

from consistencia_assets.core.display import Block, Overview, TitledTable, numbers
from consistencia_assets.core.run import Run
from consistencia_assets.core.times import show
from consistencia_assets.tracking.layers.results import Findings, Outcome
from consistencia_assets.warehouse.interface import Row

F = TypeVar("F", bound=Findings)


@dataclass(frozen=True)
class Verdict:
    """The words from which the terminal makes the last line of a run. This is not the engine's verdict on a key."""

    # What the run found, such as "3 missing, 1 duplicated".
    found: str
    # What to say if it found nothing, such as "Nothing is missing".
    all_clear: str
    # Why a run that found nothing has proved nothing either. If this is set, it is said in place of `all_clear`.
    nothing_proved: str | None = None


class Narrator(ABC, Generic[F]):
    """Describes the runs of one layer, whose findings are of the type F. It reads no system and prints nothing."""

    @abstractmethod
    def describe(self, outcome: Outcome[F]) -> Iterator[Block]:
        """Yields the lines and tables that the terminal shows above the verdict. They may quote the user's data."""

    @abstractmethod
    def verdict(self, findings: F) -> Verdict: ...

    def remarks(self, outcome: Outcome[F]) -> list[str]:
        """Sentences for whoever launched the run from a terminal, which are printed with `--json` too."""
        return []

    @property
    def how_it_compares(self) -> str | None:
        """A sentence to add to the description of the layer's asset, or None if it needs none.

        The description already has the question that the layer answers, such as "Is every invoice in the index?".
        """
        return None

    @property
    @abstractmethod
    def finding_columns(self) -> Mapping[str, str]:
        """The columns of the summary that count findings, by the names under which a list of runs shows them."""

    @abstractmethod
    def overview(self, outcome: Outcome[F], recent_runs: Sequence[Row], examples: Sequence[Row]) -> Overview:
        """What Dagster shows on the asset that has the layer's result.

        `recent_runs` are the latest runs that had findings, with the counts of `finding_columns`. `examples` are sample
        rows that the layer has read from its work tables (`Layer.examples`).
        """

    def overview_before_publishing(self, findings: F) -> Overview:
        """What Dagster shows on the asset `findings`, which only a layer with snapshots has."""
        return Overview(numbers(findings.summary))

    def overviews_of_tables(self, findings: F) -> Mapping[str, Overview]:
        """What Dagster shows on each report table that only this layer writes, except the summary, by short name."""
        return {}


def state_result(run: Run, *sentences: str | None) -> str:
    """The text with which an overview opens: the sentences, of which the first is the result, and the run's time.

    A result that is not the layer's present state starts with the kind of its run, so that nobody takes it for that.
    """
    kinds = ["Dry run."] if run.dry_run else []
    if not run.is_current:
        kinds.append("Spot check." if run.groups else "Backfill.")
    return " ".join(filter(None, [*kinds, *sentences, f"Run at {show(run.run_at, run.timezone)}."]))


def recent_runs_table(position: int, recent_runs: Sequence[Row]) -> TitledTable:
    """The table of the recent runs that had findings, for that position in an overview."""
    return TitledTable(f"{position}. Recent runs with findings", recent_runs, 10)


def left_out_table(position: int, sentences: Sequence[str]) -> TitledTable:
    """The sentences on what a run did not compare, for that position in an overview.

    They are a table and not a text, because they name columns, and a name must not be taken for Markdown.
    """
    rows = [{"coverage": sentence} for sentence in sentences]
    return TitledTable(f"{position}. What was left out", rows, len(rows))
