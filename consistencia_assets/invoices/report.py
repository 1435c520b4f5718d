"""The report of an invoice layer: the columns of its four tables, and how the summary follows from the detail.

The column names are the users' own, in Spanish. The description of each column says what it means. An anomaly is
a finding other than a missing invoice or a wrong value.
"""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from consistencia_assets.core.foreign import safe_error
from consistencia_assets.core.run import Run
from consistencia_assets.core.text import count_of
from consistencia_assets.tracking.layers.report import COMPARISON_DIFFERENCES
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Row, Schema
from consistencia_assets.warehouse.report import COMPLETO, SECUENCIA, STAMP, WINDOW, Report

PCT_RFC_OK = Column("pct_rfc_ok", "FLOAT64", "Of the RFCs compared, the percentage that match.")
CUADRA = Column("cuadra", "BOOL", "Nothing is missing or surplus, and there is no gap outside the window.", True)

DIFERENTES = c.count("diferentes", "Invoices that the copy has with a wrong value.", required=False)
# The work table with a run's rows for comparison_differences, which has a row for each wrong value.
DIFFERENCES = Schema(
    "report_differences", tuple(column for column in COMPARISON_DIFFERENCES.columns if column not in STAMP)
)

# "Outside the window". This names the count of the invoices that were judged there because they were written recently,
# and is also the suffix of every other count of those invoices.
OUTSIDE = "fuera_de_ventana"
_SIN_CLAVE = c.count("sin_clave", "Records that lack a key or a date, and so were not compared.", required=False)
_OF_VALUES = (
    Column("columnas_como", "STRING", "How each column was compared, where that was not as its own type."),
    c.count(
        "valores_pendientes", "Invoices whose values differ, and changed too recently to be judged.", required=False
    ),
)
_WRITTEN = (
    Column("escritos_desde", "TIMESTAMP", "Invoices outside the window were judged if written since then. NULL: none."),
    Column("escritos_hasta", "TIMESTAMP", "Later writes may not have settled, so the next run judges them again."),
)
_COLUMNAS = Column("columnas", "STRING", "The columns whose values were compared. NULL: only keys.")
_RFC_FILTRO = Column("rfc_filtro", "STRING", "The RFCs that the run was limited to. NULL: all.")
# A run is incomplete if Syntage does not know more than this share of the RFCs, or of the log's invoices.
_MOST_UNKNOWN = 0.05
_RFC_COUNTS = (
    c.count("rfcs_cuadran", "RFCs whose `cuadra` is true."),
    c.count("rfcs_descuadran", "RFCs whose `cuadra` is false."),
    PCT_RFC_OK,
)
# For each `tipo` in the table of anomalies, the name of its count in the detail. They mean surplus, out of date,
# duplicated, and in the wrong index.
_ANOMALY_COUNTS = {
    "excedente": "excedente",
    "desactualizado": "desactualizados",
    "duplicado": "duplicados",
    "indice_incorrecto": "indice_incorrecto",
}


def outside(count: str) -> str:
    """The name of the same count for the invoices outside the window."""
    return f"{count}_{OUTSIDE}"


def outside_columns(*counts: str) -> tuple[Column, ...]:
    """The columns for invoices outside the window: how many were judged, and each of these counts among them.

    They may be NULL, as they are in the rows that releases before 0.3.0 stored.
    """
    judged = c.count(OUTSIDE, "Invoices outside the window that were judged, as recently written.", required=False)
    return judged, *(c.count(outside(name), f"As `{name}`, outside the window.", required=False) for name in counts)


@dataclass(frozen=True)
class InvoiceReport(Report):
    """Declares a layer's four tables: summary, detail, missing and anomalies."""

    layer: str
    # The start of each table's name, which ends in _summary, _detail and so on.
    prefix: str
    # The column that names a finding within its RFC: uuid or id.
    compared_by: str
    # The layer's own columns in the last three tables. Each also has `rfc`, and the columns that name the run.
    detail_columns: tuple[Column, ...]
    missing_columns: tuple[Column, ...]
    anomaly_columns: tuple[Column, ...]
    # The names of the detail's counts of what ought to be in the copy, and of what is there.
    expected: str
    in_copy: str
    # The summary has the sum of each count of the detail. This has the sums that have another name than their count.
    renamed_totals: Mapping[str, str] = field(default_factory=dict)
    # The layer's own columns of the summary that are not such sums.
    summary_columns: tuple[Column, ...] = ()
    # The counts of the detail that must add up to `expected`, if the layer has such.
    parts: tuple[str, ...] = ()
    # False for a layer that compares a complete history, and so has no window.
    windowed: bool = True
    # Whether a key that the copy has twice opens a gap. Its row is in the table of anomalies either way.
    duplicates_are_gaps: bool = False

    @property
    def totals(self) -> dict[str, str]:
        """For each count of the detail, its sum's column in the summary."""
        counts = [column.name for column in self.detail_columns if column.type == "INT64"]
        return {name: self.renamed_totals.get(name, name) for name in counts}

    @property
    def has_values(self) -> bool:
        """Whether the layer compares values, and not only keys."""
        return DIFERENTES in self.detail_columns

    @property
    def gap_counts(self) -> dict[str, str]:
        """For each `tipo` of gap that the layer finds, the detail's column that counts those within the window."""
        counts = {"faltante": "faltantes"} | ({"diferente": DIFERENTES.name} if self.has_values else {})
        return counts | ({"duplicado": "duplicados"} if self.duplicates_are_gaps else {})

    @property
    def anomaly_counts(self) -> dict[str, str]:
        """For each `tipo` of finding that opens no gap, the detail's column that counts those within the window."""
        kinds = {kind: name for kind, name in _ANOMALY_COUNTS.items() if name in self.totals}
        return {kind: name for kind, name in kinds.items() if kind not in self.gap_counts}

    def at_any_date(self, *counts: str) -> list[str]:
        """The names in `counts`, each followed by its name for outside the window, less those that the detail lacks."""
        return [name for count in counts for name in (count, outside(count)) if name in self.totals]

    def count_column_of(self, tally: Row) -> str:
        """The detail's column for a `tally`: a count of the findings of one `tipo`, in the window or outside it."""
        name = (self.gap_counts | self.anomaly_counts)[tally["tipo"]]
        return outside(name) if tally["is_outside"] else name

    def matches(self, counts: Mapping[str, int | None]) -> bool:
        """Whether an RFC with these counts matches (`cuadra`).

        It does if no invoice in the window is missing or surplus, and no gap of any kind was found outside the window.
        A wrong value in the window does not prevent a match.
        """
        gaps_outside = [name for name in map(outside, self.gap_counts.values()) if name in self.totals]
        return not any(counts[name] for name in ("faltantes", "excedente", *gaps_outside))

    def is_result(self, column: Column) -> bool:
        """Whether two runs must agree in that column for the second to count as a repeat of the first.

        The bounds of the recent writes move with the clock, so they need not agree.
        """
        return super().is_result(column) and column.name not in ("escritos_desde", "escritos_hasta")

    @property
    def summary(self) -> Schema:
        window = [replace(column, required=self.windowed) for column in WINDOW]
        sums = [
            c.count(self.totals[column.name], column.description, required=_was_always_summed(column))
            for column in self.detail_columns
            if column.name in self.totals
        ]
        columns = (SECUENCIA, *window, _RFC_FILTRO, *sums, *_RFC_COUNTS, *self.summary_columns, COMPLETO)
        columns += (_SIN_CLAVE, *((_COLUMNAS, *_OF_VALUES) if self.has_values else ()))
        columns += _WRITTEN if self.windowed else ()
        return self._table("summary", "A row per run. Its counts are the sums of the detail's.", columns)

    @property
    def detail(self) -> Schema:
        return self._table("detail", "A row per run and RFC.", (c.RFC, *self.detail_columns), "rfc")

    @property
    def missing(self) -> Schema:
        columns = (c.RFC, *self.missing_columns, c.DIAGNOSTICO)
        grain = f"A row per run and missing ({self.compared_by}, rfc)."
        return self._table("missing", grain, columns, "rfc", self.compared_by)

    @property
    def anomalies(self) -> Schema:
        kinds = [kind for kind, name in _ANOMALY_COUNTS.items() if name in self.totals]
        kind = Column("tipo", "STRING", f"One of: {', '.join(kinds)}.", required=True)
        columns = (c.RFC, *self.anomaly_columns, kind)
        grain = "A row per run and finding other than a loss."
        return self._table("anomalies", grain, columns, "rfc", self.compared_by, "tipo")

    @property
    def own_tables(self) -> dict[str, Schema]:
        """The tables that only this layer writes to. It shares comparison_differences with the others."""
        return {"summary": self.summary, "detail": self.detail, "missing": self.missing, "anomalies": self.anomalies}

    @property
    def tables(self) -> dict[str, Schema]:
        """Every table that a run appends to, by the name of the work table that has the run's rows."""
        return self.own_tables | ({DIFFERENCES.name: COMPARISON_DIFFERENCES} if self.has_values else {})

    def own_rows(self, part: str) -> str:
        """An SQL condition that picks this layer's rows from the table whose key in `tables` is `part`."""
        return f"comparison = '{self.layer}'" if part == DIFFERENCES.name else super().own_rows(part)

    def summarise(self, run: Run, detail: Sequence[Row], acknowledged: Collection[str]) -> Row:
        """The columns of the summary that every layer has. `acknowledged` are the RFCs that need no result."""
        matched = sum(row["cuadra"] is True for row in detail)
        unmatched = sum(row["cuadra"] is False for row in detail)
        return {
            "window_lower": run.window.lower if self.windowed else None,
            "window_end": run.window.end if self.windowed else None,
            "rfc_filtro": ",".join(run.groups) or None,
            **{total: sum(row[name] or 0 for row in detail) for name, total in self.totals.items()},
            "rfcs_cuadran": matched,
            "rfcs_descuadran": unmatched,
            "pct_rfc_ok": percentage(matched, matched + unmatched),
            "completo": doubt(detail, acknowledged, named=bool(run.groups)) is None,
        }

    def _table(self, part: str, grain: str, columns: Sequence[Column], *key: str) -> Schema:
        """One of the four tables. `grain` says what one row is, and `key` names a row within its run."""
        return Schema(
            f"{self.prefix}_{part}",
            (*STAMP, *columns),
            grain,
            key=("run_id", *key),
            partitioned_by="run_at",
            clustered_by=("mode", *key[:1]),
            expires=True,
        )


def _was_always_summed(count: Column) -> bool:
    """Whether every release has stored this count's sum. For the others, older rows of the summary have NULL."""
    return count != DIFERENTES and not count.name.endswith(OUTSIDE)


def doubt(detail: Sequence[Row], acknowledged: Collection[str], *, named: bool) -> str | None:
    """Why the run is incomplete, because too many RFCs have no result. None means that it is complete.

    An RFC has no result if it ended in an error, which is never tolerated, or if Syntage does not know it, which is
    tolerated for a few. The `acknowledged` RFCs need no result. But if a person has `named` the RFCs, each of them
    must have one.
    """
    detail = [row for row in detail if named or row["rfc"] not in acknowledged]
    if failed := [row for row in detail if row.get("estado") == "error"]:
        return f"{count_of(len(failed), 'RFC')} could not be compared. {failed[0]['rfc']}: {safe_error(failed[0])}"
    # `no_encontrado` (not found) marks an RFC that Syntage does not know. `bq_count` is its ids in the warehouse.
    if not (unknown := [row for row in detail if row.get("estado") == "no_encontrado"]):
        return None
    largest = max(unknown, key=lambda row: row["bq_count"])["rfc"]
    what = f"Syntage does not know {len(unknown):,} of {count_of(len(detail), 'RFC')}, such as {largest}"
    of_unknown, in_all = (sum(row["bq_count"] for row in rows) for rows in (unknown, detail))
    if len(unknown) > _MOST_UNKNOWN * len(detail):
        return f"{what}: over 5%."
    if of_unknown > _MOST_UNKNOWN * in_all:
        return f"{what}. They have {of_unknown:,} of the window's {in_all:,} ids: over 5%."
    return f"{what}." if named else None


def percentage(part: int, whole: int) -> float | None:
    return 100 * part / whole if whole else None
