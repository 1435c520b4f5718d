"""A reading's findings, as far as they fit in memory, and the rules that they must keep."""

from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from operator import itemgetter

from consistencia_assets.core.errors import InvalidFindings
from consistencia_assets.core.text import count_of
from consistencia_assets.core.times import show
from consistencia_assets.core.window import ALL_TIME, Window
from consistencia_assets.invoices.report import OUTSIDE, InvoiceReport, doubt
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.tracking.gaps.schemas import SIGHTED
from consistencia_assets.warehouse.interface import Row


@dataclass(frozen=True)
class InvoiceFindings:
    report: InvoiceReport
    summary: Row
    detail: list[Row]
    tallies: list[Row]
    # The RFCs that need not be comparable.
    acknowledged: Collection[str] = ()

    @classmethod
    def read(cls, work: WorkArea, report: InvoiceReport) -> "InvoiceFindings":
        [summary] = work.read("summary")
        return cls(report, summary, list(work.read("detail")), list(work.read("tallies")))

    def total(self, count: str) -> int:
        return int(self.summary[self.report.totals[count]] or 0)

    def at_any_date(self, *counts: str) -> int:
        """The sum of those counts, in the window and outside it."""
        return sum(map(self.total, self.report.at_any_date(*counts)))

    @property
    def found(self) -> int:
        return self.at_any_date(*self.report.gap_counts.values())

    @property
    def judged(self) -> int:
        """How many records ought to be in the copy, in the window and outside it."""
        return self.total(self.report.expected) + (self.total(OUTSIDE) if self.report.windowed else 0)

    @property
    def coverage(self) -> str:
        """Which dates the run covered, as a sentence."""
        summary = self.summary
        if not self.report.windowed:
            return "Covered: the whole history."
        issued = f"Covered: invoices issued from {Window(summary['window_lower'], summary['window_end'])}"
        if not summary["escritos_desde"]:
            return f"{issued}, and no others."
        written = f"written since {show(summary['escritos_desde'])}"
        covered = f"{issued}, and those of any other date that were {written}."
        if whole := sum(row.get("escritos_desde") == ALL_TIME.lower and row["estado"] == "ok" for row in self.detail):
            return f"{covered} Of {count_of(whole, 'new client')}, every date was covered."
        return covered

    @property
    def values_compared(self) -> str:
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
        if summary.get("columnas_como"):
            yield f"Compared {summary['columnas_como']}."

    def require_valid(self) -> None:
        if problems := [problem for rule in RULES.values() for problem in rule(self)]:
            raise InvalidFindings(f"The findings contradict themselves, so none stand: {'; '.join(problems[:3])}.")

    @property
    def doubt(self) -> str | None:
        return doubt(self.detail, self.acknowledged, named=self.summary["rfc_filtro"] is not None)

    @property
    def anomalies(self) -> int:
        return self.at_any_date(*self.report.anomaly_counts.values())

    @property
    def worst_rfcs(self) -> list[Row]:
        """The whole detail of each RFC with a finding, losses first."""
        report = self.report
        return self._ranked(*report.at_any_date(*report.gap_counts.values(), *report.anomaly_counts.values()))

    @property
    def not_compared(self) -> list[Row]:
        rows = [row for row in self.detail if row["cuadra"] is None and row["rfc"] not in self.acknowledged]
        return [_only(row, "estado", "error") for row in sorted(rows, key=itemgetter("estado", "rfc"))]

    def worst(self, *counts: str) -> list[Row]:
        """Those counts, for each RFC where one is above zero at any date, greatest first."""
        shown = [name for name in self.report.at_any_date(*counts) if name in counts or self.total(name)]
        return [_only(row, *shown) for row in self._ranked(*shown)]

    def _ranked(self, *counts: str) -> list[Row]:
        affected = [row for row in self.detail if any(row[name] for name in counts)]
        return sorted(affected, key=lambda row: ([-(row[name] or 0) for name in counts], row["rfc"]))


def as_sightings(report: InvoiceReport) -> Sql:
    """The findings that are gaps, from the work tables `missing`, `different` and `anomalies`, with `is_outside`."""
    tables = {
        "faltante": "(SELECT *, 'faltante' AS tipo, CAST(NULL AS STRING) AS columnas FROM {missing})",
        "diferente": "{different}",
        "duplicado": "{anomalies} WHERE tipo = 'duplicado'",
    }
    parts = (f"SELECT {', '.join(SIGHTED.names)}, is_outside FROM {tables[kind]}" for kind in report.gap_counts)
    return Sql(f"({' UNION ALL '.join(parts)})")


def _only(row: Row, *names: str) -> Row:
    return {name: row[name] for name in ("rfc", *names)}


def negative_counts(findings: InvoiceFindings) -> Iterator[str]:
    for row in (findings.summary, *findings.detail):
        for name, value in row.items():
            if isinstance(value, int | float) and value < 0:
                yield f"{name} is {value} for {row.get('rfc', 'the summary')}"


def counts_that_do_not_add_up(findings: InvoiceFindings) -> Iterator[str]:
    report, detail = findings.report, findings.detail
    sums = {total: sum(row[name] or 0 for row in detail) for name, total in report.totals.items()}
    sums["rfcs_cuadran"] = sum(row["cuadra"] is True for row in detail)
    sums["rfcs_descuadran"] = sum(row["cuadra"] is False for row in detail)
    for name, summed in sums.items():
        if findings.summary[name] != summed:
            yield f"{name} is {findings.summary[name]} in the summary and {summed} in the detail"

    counts = report.at_any_date(*report.gap_counts.values(), *report.anomaly_counts.values())
    listed = {(tally["rfc"], report.count_of(tally)): tally["findings"] for tally in findings.tallies}
    in_detail = {(row["rfc"], name): row[name] for row in detail for name in counts if row[name]}
    for key in listed.keys() | in_detail.keys():
        if listed.get(key) != in_detail.get(key):
            yield f"{key[0]} counts {in_detail.get(key, 0)} {key[1]} and lists {listed.get(key, 0)}"

    for row in detail:
        if report.parts and row[report.expected] != sum(row[name] for name in report.parts):
            yield f"{report.expected} is not {' + '.join(report.parts)} for {row['rfc']}"
        if row["cuadra"] is not None and row["cuadra"] != report.matches(row):
            yield f"cuadra contradicts the counts for {row['rfc']}"


def duplicate_keys(findings: InvoiceFindings) -> Iterator[str]:
    for rfc, rows in Counter(row["rfc"] for row in findings.detail).items():
        if rows > 1 or rfc is None:
            yield f"the detail has {rows} rows for {rfc}"
    for tally in findings.tallies:
        if tally["findings"] != tally["different"]:
            yield f"{tally['rfc']} lists {tally['findings']} {tally['tipo']} with {tally['different']} keys"


RULES = {
    "no_negative_counts": negative_counts,
    "counts_add_up": counts_that_do_not_add_up,
    "no_duplicate_keys": duplicate_keys,
}
