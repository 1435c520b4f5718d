"""The counts of an invoice layer's run, and the rules that valid findings keep.

The lists of missing invoices and of anomalies may not fit in memory, so they stay in work tables. An anomaly is a
finding that is only reported, and opens no gap. report.py describes the columns of the summary and of the detail.

In the detail, `cuadra` is NULL for an RFC that could not be compared. `estado` is not a gap's state there: it says how
Syntage answered for the RFC, as `ok`, `no_encontrado` (it does not know the RFC) or `error`.
"""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from operator import itemgetter

from consistencia_assets.core.errors import BadRequest, InvalidFindings, System, SystemFault
from consistencia_assets.core.run import Run
from consistencia_assets.core.text import count_of
from consistencia_assets.core.times import show
from consistencia_assets.core.window import ALL_TIME, Window
from consistencia_assets.invoices.report import OUTSIDE, InvoiceReport, doubt
from consistencia_assets.warehouse.interface import Row


@dataclass(frozen=True)
class InvoiceFindings:
    report: InvoiceReport
    # The run's row of the summary, and its row of the detail for each RFC.
    summary: Row
    detail: list[Row]
    # For each RFC and kind of finding, how many rows the lists of findings have, as tallies.sql counts them. The rules
    # check the detail against these. A run that is read back from the report has none.
    tallies: list[Row]
    # The RFCs that someone has acknowledged as a whole. The run is complete even if it could not compare those.
    acknowledged: Collection[str] = ()

    def total(self, count: str) -> int:
        """The sum over all RFCs of the detail's count of that name, such as `faltantes`."""
        return int(self.summary[self.report.totals[count]] or 0)

    def at_any_date(self, *counts: str) -> int:
        """The sum of those counts, in the window and outside it."""
        return sum(map(self.total, self.report.at_any_date(*counts)))

    @property
    def found(self) -> int:
        """The number of findings that are followed as gaps."""
        return self.at_any_date(*self.report.gap_counts.values())

    @property
    def judged(self) -> int:
        """How many records ought to be in the copy, in the window and outside it."""
        # The count named OUTSIDE is that of the recent writes.
        return self.total(self.report.expected) + (self.total(OUTSIDE) if self.report.windowed else 0)

    def coverage(self, timezone: str) -> str:
        """Which dates the run covered, as a sentence."""
        summary = self.summary
        if not self.report.windowed:
            return "Covered: the whole history."
        window = Window(summary["window_lower"], summary["window_end"])
        issued = f"Covered: invoices issued from {window.show(timezone)}"
        # `escritos_desde` is "written since". It is NULL for a run that judged nothing outside its window.
        if not summary["escritos_desde"]:
            return f"{issued}, and no others."
        written = f"written since {show(summary['escritos_desde'], timezone)}"
        covered = f"{issued}, and those of any other date that were {written}."
        # An RFC whose own `escritos_desde` is the beginning of time had its whole history listed, as a new client has.
        if new_clients := sum(
            row.get("escritos_desde") == ALL_TIME.lower and row["estado"] == "ok" for row in self.detail
        ):
            return f"{covered} Of {count_of(new_clients, 'new client')}, every date was covered."
        return covered

    @property
    def values_compared(self) -> str:
        """The names of the compared value columns as text for people, or the word "none"."""
        return (self.summary.get("columnas") or "none").replace(",", ", ")

    def left_out(self) -> Iterator[str]:
        """A sentence for each thing that the run did not judge, of the dates that it covered."""
        summary, totals = self.summary, self.report.totals
        set_aside = {
            "that the index has pruned": self.at_any_date("podados"),
            "not yet due in the model": self.at_any_date("pendientes"),
            "whose values differ and changed too recently to be judged": summary.get("valores_pendientes"),
            "with no key or no date, which the quarantine lists": summary["sin_clave"],
        }
        if reasons := [f"{count_of(size, 'record')} {reason}" for reason, size in set_aside.items() if size]:
            yield f"Set aside: {'; '.join(reasons)}."
        if unlisted := sum(row["cuadra"] is None for row in self.detail):
            yield f"{count_of(unlisted, 'RFC')} could not be compared."
        # The method `conteo` (count) means that the RFC's counts were equal on both sides, so its ids were not listed.
        if only_counted := sum(row.get("metodo") == "conteo" for row in self.detail):
            yield (
                f"For {count_of(only_counted, 'RFC')}, only the counts of the window were compared (SOURCE_METHOD),"
                " so a surplus there could hide a loss, and a wrong value is seen only in a recent write."
            )
        if summary.get("escritos_desde"):
            kinds = (
                "Surplus" if self.report.duplicates_are_gaps or "duplicados" not in totals else "Surplus and duplicates"
            )
            yield f"{kinds} outside the window: not looked for."
        # `columnas_como` names each column that was compared as another type than its own, and that type.
        if summary.get("columnas_como"):
            yield f"Compared {summary['columnas_como']}."

    def as_json(self, timezone: str) -> Row:
        """The part of the run's JSON output that says what it covered and what it left out."""
        return {"coverage": {"scope": self.coverage(timezone), "notes": list(self.left_out())}}

    def require_valid(self) -> None:
        """Raises InvalidFindings if the findings break any of RULES."""
        if problems := [problem for rule in RULES.values() for problem in rule(self)]:
            raise InvalidFindings(f"The findings contradict themselves, so none stand: {'; '.join(problems[:3])}.")

    @property
    def doubt(self) -> str | None:
        """A sentence on why the run is incomplete, or None if it is complete."""
        # `rfc_filtro` has the RFCs that the run was limited to.
        return doubt(self.detail, self.acknowledged, named=self.summary["rfc_filtro"] is not None)

    @property
    def anomalies(self) -> int:
        """The number of findings that are only reported, and open no gap."""
        return self.at_any_date(*self.report.anomaly_counts.values())

    @property
    def worst_rfcs(self) -> list[Row]:
        """The detail's row of each RFC that has a finding, starting with those that have the most missing invoices."""
        report = self.report
        return self._ranked(*report.at_any_date(*report.gap_counts.values(), *report.anomaly_counts.values()))

    @property
    def not_compared(self) -> list[Row]:
        """The `rfc`, `estado` and `error` of each RFC that has no result and has not been acknowledged."""
        rows = [row for row in self.detail if row["cuadra"] is None and row["rfc"] not in self.acknowledged]
        return [_only(row, "estado", "error") for row in sorted(rows, key=itemgetter("estado", "rfc"))]

    def worst(self, *counts: str) -> list[Row]:
        """A row for each RFC where any of these counts is above zero, in the window or outside it, greatest first.

        Each row has the named counts, and their counterparts outside the window where some RFC has any.
        """
        shown = [name for name in self.report.at_any_date(*counts) if name in counts or self.total(name)]
        return [_only(row, *shown) for row in self._ranked(*shown)]

    def _ranked(self, *counts: str) -> list[Row]:
        """The detail's rows that have any of these counts above zero, sorted by them in turn, greatest first."""
        affected = [row for row in self.detail if any(row[name] for name in counts)]
        return sorted(affected, key=lambda row: ([-(row[name] or 0) for name in counts], row["rfc"]))


def require_source_rows(rows: int, run: Run, system: System, source: str) -> None:
    """Raises if a run over all RFCs found its source empty.

    That is far more likely a broken read than the truth. In a window that a person typed, it is a mistake in the dates.
    """
    if not rows and not run.groups:
        window = run.window.show(run.timezone)
        if not (run.is_current or run.fills_partitions):
            raise BadRequest(f"{source} is empty from {window}, so nothing was compared. Are those the right dates?")
        raise SystemFault(system, f"{source} is empty from {window}, so nothing can be compared with it.")


def _only(row: Row, *names: str) -> Row:
    """The row's RFC, and its columns of these names."""
    return {name: row[name] for name in ("rfc", *names)}


def negative_counts(findings: InvoiceFindings) -> Iterator[str]:
    """A clause for each count that is below zero."""
    for row in (findings.summary, *findings.detail):
        for name, value in row.items():
            if isinstance(value, int | float) and value < 0:
                yield f"{name} is {value} for {row.get('rfc', 'the summary')}"


def counts_that_do_not_add_up(findings: InvoiceFindings) -> Iterator[str]:
    """A clause for each disagreement between the summary, the detail and the lists of findings."""
    report, detail = findings.report, findings.detail
    sums = {total: sum(row[name] or 0 for row in detail) for name, total in report.totals.items()}
    # These two count the RFCs that match, and those that do not.
    sums["rfcs_cuadran"] = sum(row["cuadra"] is True for row in detail)
    sums["rfcs_descuadran"] = sum(row["cuadra"] is False for row in detail)
    for name, summed in sums.items():
        if findings.summary[name] != summed:
            yield f"{name} is {findings.summary[name]} in the summary and {summed} in the detail"

    counts = report.at_any_date(*report.gap_counts.values(), *report.anomaly_counts.values())
    listed = {(tally["rfc"], report.count_column_of(tally)): tally["findings"] for tally in findings.tallies}
    in_detail = {(row["rfc"], name): row[name] for row in detail for name in counts if row[name]}
    for key in listed.keys() | in_detail.keys():
        if listed.get(key) != in_detail.get(key):
            yield f"{key[0]} counts {in_detail.get(key, 0)} {key[1]} and lists {listed.get(key, 0)}"

    for row in detail:
        # `parts` names the counts into which the layer divides the expected invoices, such as present and missing.
        if report.parts and row[report.expected] != sum(row[name] for name in report.parts):
            yield f"{report.expected} is not {' + '.join(report.parts)} for {row['rfc']}"
        if row["cuadra"] is not None and row["cuadra"] != report.matches(row):
            yield f"cuadra contradicts the counts for {row['rfc']}"


def duplicate_keys(findings: InvoiceFindings) -> Iterator[str]:
    """A clause for each RFC that the detail has twice, and for each list that has an invoice twice."""
    for rfc, rows in Counter(row["rfc"] for row in findings.detail).items():
        if rows > 1 or rfc is None:
            yield f"the detail has {rows} rows for {rfc}"
    for tally in findings.tallies:
        # `findings` counts a list's rows, and `different` its distinct keys.
        if tally["findings"] != tally["different"]:
            yield f"{tally['rfc']} lists {tally['findings']} {tally['tipo']} with {tally['different']} keys"


# Valid findings break none of these. Each rule is also an asset check of that name in Dagster.
RULES = {
    "no_negative_counts": negative_counts,
    "counts_add_up": counts_that_do_not_add_up,
    "no_duplicate_keys": duplicate_keys,
}
