"""Puts the runs of a declared comparison into words. Values from the data reach the terminal, and never Dagster."""

from collections.abc import Iterator, Mapping, Sequence
from typing import TypeVar

from consistencia_assets.compare.comparison import Comparison
from consistencia_assets.compare.tables.counts import KINDS, describe_findings
from consistencia_assets.compare.tables.differences import describe_differences, keys_by_column, without_values
from consistencia_assets.core.display import RESULT, Block, Overview, TitledTable, numbers
from consistencia_assets.core.shown_keys import is_surrogate
from consistencia_assets.core.text import count_of
from consistencia_assets.tracking.layers.declared_findings import ComparisonFindings
from consistencia_assets.tracking.layers.narrator import (
    Narrator,
    Verdict,
    left_out_table,
    recent_runs_table,
    state_result,
)
from consistencia_assets.tracking.layers.results import Outcome
from consistencia_assets.warehouse.interface import Row

F = TypeVar("F", bound=ComparisonFindings)


class ComparisonNarrator(Narrator[F]):
    """Gives the terminal its lines (`describe`, `verdict`), and Dagster its metadata (`overview`)."""

    def __init__(self, comparison: Comparison) -> None:
        self._comparison = comparison

    def describe(self, outcome: Outcome[F]) -> Iterator[Block]:
        comparison, findings = self._comparison, outcome.findings
        if findings.summary["window_end"]:
            yield f"{comparison.window_column} from {outcome.run.window.show(outcome.run.timezone)}"
        yield from describe_differences(
            findings.counts, findings.sample, findings.by_group, show_values=comparison.show_values
        )

    def verdict(self, findings: F) -> Verdict:
        """The run's result in one line, worded both for some findings and for none. It is no verdict on a key."""
        # `extent` says how much was compared, such as "in 2 of 9 columns".
        extent = findings.counts.extent
        return Verdict(describe_findings(findings.found, extent), f"Nothing differs {extent}")

    @property
    def how_it_compares(self) -> str:
        return f"It is compared by {', '.join(self._comparison.key)}."

    @property
    def finding_columns(self) -> Mapping[str, str]:
        return {kind: kind for kind in KINDS}

    def overview(self, outcome: Outcome[F], recent_runs: Sequence[Row], examples: Sequence[Row]) -> Overview:
        """What Dagster shows of a run: the result, the counts, and four tables. The titles' numbers fix their order."""
        counts = outcome.findings.counts
        keys = [without_values(finding) for finding in outcome.findings.sample if is_surrogate(finding["record_key"])]
        left_out = list(counts.coverage.sentences(in_own_words=True)) if counts.coverage else []
        tables = [
            TitledTable("3. By column", keys_by_column(counts)),
            TitledTable("4. A few of the keys", keys),
            recent_runs_table(5, recent_runs),
            left_out_table(6, left_out),
        ]
        return Overview({**self.headline(outcome), **numbers(counts.row())}, tables)

    def headline(self, outcome: Outcome[F]) -> dict[str, str | float]:
        """The facts with which the overview opens: the result in words, and the number that matters most."""
        counts, doubt = outcome.findings.counts, outcome.findings.doubt
        found = f"{list_kinds(counts.kinds) or 'No difference'} {counts.extent}."
        sizes = f"The source has {count_of(counts.source_rows, 'row')}, and its copy {counts.target_rows:,}."
        return {RESULT: state_result(outcome.run, found, doubt, sizes), "2. Findings": counts.found}


def list_kinds(keys_by_kind: Mapping[str, int]) -> str:
    """The counts that are above zero, as in "2 missing, 1 surplus". The text is empty if there are none."""
    return ", ".join(f"{count:,} {kind}" for kind, count in keys_by_kind.items() if count)
