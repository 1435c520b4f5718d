"""Puts the runs of an invoice layer into words, for the terminal and for Dagster.

An `Overview` is what Dagster shows on an asset. A `Verdict` here sums up a whole run, and is not the engine's verdict
on a key. `findings.coverage` is a sentence that says which dates the run covered.
"""

from collections.abc import Iterator, Mapping, Sequence

from consistencia_assets.core.display import RESULT, Block, Overview, TitledTable, numbers
from consistencia_assets.core.text import count_of
from consistencia_assets.invoices.findings import InvoiceFindings
from consistencia_assets.invoices.labels import REPORT_LABELS
from consistencia_assets.invoices.report import OUTSIDE, InvoiceReport
from consistencia_assets.tracking.layers.examples import fault_of
from consistencia_assets.tracking.layers.narrator import (
    Narrator,
    Verdict,
    left_out_table,
    recent_runs_table,
    state_result,
)
from consistencia_assets.tracking.layers.results import Outcome
from consistencia_assets.warehouse.interface import Row

# How many RFCs the terminal lists, and how many RFCs and keys an overview does.
_RFCS_PRINTED = 15
_FEW = 5


class InvoiceNarrator(Narrator[InvoiceFindings]):
    def __init__(self, report: InvoiceReport, sides: tuple[str, str]) -> None:
        """`sides` are what people call the source and its copy."""
        self._report, self._sides = report, sides

    def describe(self, outcome: Outcome[InvoiceFindings]) -> Iterator[Block]:
        """What the terminal prints of a run: what it covered, its counts, and the RFCs that need attention."""
        findings = outcome.findings
        yield findings.coverage(outcome.run.timezone)
        if self._report.has_values:
            yield f"Values compared: {findings.values_compared}. COMPARE_COLUMNS chooses them."
        yield from findings.left_out()
        # A count for the invoices outside the window is shown only if it is above zero.
        measures = [
            {"measure": name, "value": value}
            for name, value in numbers(findings.summary).items()
            if value or not name.endswith(f"_{OUTSIDE}")
        ]
        yield TitledTable("Summary", measures, len(measures))
        if named_rfcs := outcome.run.groups:
            # A person who has named some RFCs wants to see each of them, also those that match.
            every_rfc = sorted(findings.detail, key=lambda row: row["rfc"])
            yield TitledTable("By RFC", self._without_empty_columns(every_rfc), max(_RFCS_PRINTED, len(named_rfcs)))
        else:
            yield TitledTable("Worst RFCs", self._without_empty_columns(findings.worst_rfcs), _RFCS_PRINTED)
        yield TitledTable("Not compared", _without_safe_error(findings.not_compared))
        yield TitledTable("Newly quarantined", _without_safe_error(outcome.details.newly_quarantined))

    def verdict(self, findings: InvoiceFindings) -> Verdict:
        """The run's gaps in a few words, such as "3 missing", and the words to use if it has none."""
        has_compared_values = bool(findings.summary.get("columnas"))
        counts = [f"{findings.at_any_date('faltantes'):,} missing"]
        if has_compared_values:
            counts.append(f"{findings.at_any_date('diferentes'):,} with a wrong value")
        if self._report.duplicates_are_gaps and (duplicated := findings.at_any_date("duplicados")):
            counts.append(f"{duplicated:,} duplicated")
        found = ", ".join(counts)
        in_the_window = sum(map(findings.total, self._report.gap_counts.values()))
        if outside := findings.found - in_the_window:
            found += f" ({outside:,} outside the window)"
        return Verdict(found, "Nothing is missing or wrong" if has_compared_values else "Nothing is missing")

    def remarks(self, outcome: Outcome[InvoiceFindings]) -> list[str]:
        """Says which of the RFCs that the run named have no invoice in its window."""
        unseen = sorted(set(outcome.run.groups) - {row["rfc"] for row in outcome.findings.detail})
        return [f"The log has {', '.join(unseen)} only at other dates."] if unseen else []

    @property
    def finding_columns(self) -> Mapping[str, str]:
        """For each of the detail's counts of gaps, the summary's column that has its sum."""
        report = self._report
        return {name: report.totals[name] for name in report.at_any_date(*report.gap_counts.values())}

    def overview(
        self, outcome: Outcome[InvoiceFindings], recent_runs: Sequence[Row], examples: Sequence[Row]
    ) -> Overview:
        """What Dagster shows of a published run. The numbers in the titles keep the entries in this order."""
        findings = outcome.findings
        # `examples` has two kinds of row. Those with a `dia` (day) are the chart's bars, and the others are keys.
        days = [row for row in examples if row["dia"]]
        keys = [
            fault_of(row["tipo"], row["columnas"]) | {name: row[name] for name in ("rfc", "uuid", "id")}
            for row in examples
            if not row["dia"]
        ]
        # Without its empty columns, the table fits the page.
        keys = [{name: key[name] for name in key if any(other[name] for other in keys)} for key in keys]
        counts_found = [name for name in self._finding_counts if findings.at_any_date(name)]
        facts: dict[str, str | float] = {
            RESULT: self._state_result(outcome),
            "2. Missing or wrong": findings.found,
            **numbers(findings.summary),
            "values_compared": findings.values_compared,
        }
        tables = [
            TitledTable("3. Counts", self._labelled_counts(findings)),
            TitledTable("4. Worst clients", findings.worst(*counts_found), _FEW),
            TitledTable("5. A few of the keys", keys, _FEW),
            recent_runs_table(6, recent_runs),
            left_out_table(7, list(findings.left_out())),
        ]
        return Overview(facts, tables, missing_by_day=days)

    def overview_before_publishing(self, findings: InvoiceFindings) -> Overview:
        return _with_worst_rfcs(numbers(findings.summary), findings.worst_rfcs)

    def overviews_of_tables(self, findings: InvoiceFindings) -> Mapping[str, Overview]:
        """What Dagster shows on the asset of each of the report's tables but the summary."""
        with_anomalies = findings.worst(*self._report.anomaly_counts.values())
        return {
            "detail": _with_worst_rfcs({"rfcs": len(findings.detail)}, findings.worst_rfcs),
            "missing": _with_worst_rfcs({"faltantes": findings.at_any_date("faltantes")}, findings.worst("faltantes")),
            "anomalies": _with_worst_rfcs({"anomalies": findings.anomalies}, with_anomalies),
        }

    @property
    def _finding_counts(self) -> list[str]:
        """The names of the detail's counts of findings in the window: first the gaps, and then the anomalies."""
        return [*self._report.gap_counts.values(), *self._report.anomaly_counts.values()]

    def _state_result(self, outcome: Outcome[InvoiceFindings]) -> str:
        """Sentences on what the run found, why it is incomplete if it is, and which RFCs and dates it covered."""
        findings, (source, copy) = outcome.findings, self._sides
        totals = {name: findings.total(name) for name in self._report.at_any_date(*self._finding_counts)}
        found = ", ".join(f"{count:,} {REPORT_LABELS[name].lower()}" for name, count in totals.items() if count)
        return state_result(
            outcome.run,
            self._name_rfcs(outcome),
            f"In {copy}: {found or 'nothing missing'}.",
            findings.doubt,
            f"{findings.judged:,} in {source}.",
            findings.coverage(outcome.run.timezone),
        )

    def _name_rfcs(self, outcome: Outcome[InvoiceFindings]) -> str | None:
        """A sentence on which RFCs the run was limited to, or None if it compared them all."""
        rfcs = sorted(outcome.run.groups)
        # A layer with no window never compares every RFC. If it is given none, it chooses some.
        if not (rfcs or self._report.windowed):
            rfcs = sorted(row["rfc"] for row in outcome.findings.detail)
        others = f" and {count_of(len(rfcs) - _FEW, 'more RFC')}" if len(rfcs) > _FEW else ""
        return f"For {', '.join(rfcs[:_FEW])}{others} only." if rfcs else None

    def _labelled_counts(self, findings: InvoiceFindings) -> list[Row]:
        """A row for each count that is above zero or counts gaps, with its label and its column in the summary."""
        report = self._report
        findings_first = dict.fromkeys([*report.at_any_date(*self._finding_counts), *report.totals])
        return [
            {"what": REPORT_LABELS[name], "count": findings.total(name), "column": report.totals[name]}
            for name in findings_first
            if findings.total(name) or name in report.gap_counts.values()
        ]

    def _without_empty_columns(self, detail: list[Row]) -> list[Row]:
        """These rows of the detail, narrowed to the main counts and the columns in which some row has something."""
        if not detail:
            return []
        always = ("rfc", self._report.expected, self._report.in_copy, "faltantes")
        in_use = [name for name in detail[0] if name in always or any(row[name] for row in detail)]
        # The sentence on what the run covered has already said since when recent writes were judged.
        return [{name: row[name] for name in in_use if name != "escritos_desde"} for row in detail]


def _with_worst_rfcs(facts: Mapping[str, float], rfcs: Sequence[Row]) -> Overview:
    return Overview(facts, [TitledTable("worst_rfcs", rfcs)])


def _without_safe_error(rows: list[Row]) -> list[Row]:
    """The rows without `safe_error`, the text for alerts. The terminal shows the full text in `error`."""
    return [{name: value for name, value in row.items() if name != "safe_error"} for row in rows]
