"""The report tables that all declared comparisons and feeds share. Each row names its comparison."""

from dataclasses import dataclass

from consistencia_assets.compare.tables.findings import SHOWN
from consistencia_assets.compare.tables.pending import UNSETTLED
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Schema
from consistencia_assets.warehouse.report import COMPLETO, SECUENCIA, STAMP, WINDOW, Report

_COMPARISON = Column("comparison", "STRING", "The name of the comparison, feed or layer.", required=True)

COMPARISON_RUNS = Schema(
    "comparison_runs",
    (
        *(_COMPARISON, *STAMP, SECUENCIA, *WINDOW),
        c.count("source_rows", "Rows of the source. Of a log of events, its keys."),
        c.count("target_rows", "Likewise, of the target."),
        c.count("missing", "Keys that only the source has."),
        c.count("surplus", "Keys that only the target has."),
        c.count("different", "Keys with another value in some column."),
        c.count("duplicated", "Keys that a side has more than once."),
        c.count("no_key", "Rows, of either side, whose key is NULL."),
        c.count("pending", "Keys that do not match, and changed too recently to be judged."),
        Column("by_column", "STRING", "As JSON: for each column, how many keys differ in it.", required=True),
        Column("key_columns", "STRING", "As JSON: the source's columns that `record_key` is made of.", required=True),
        Column("scope", "STRING", "A hash of the sides and the window, as they were declared.", required=True),
        COMPLETO,
        Column("coverage", "STRING", "As JSON: the rows and columns that were judged or set aside. NULL before 0.3.0."),
    ),
    "A row per run of a declared comparison: its counts.",
    key=("comparison", "run_id"),
    partitioned_by="run_at",
    clustered_by=("comparison",),
    expires=True,
)
COMPARISON_DIFFERENCES = Schema(
    "comparison_differences",
    (_COMPARISON, *STAMP, *SHOWN.columns),
    "A row per run, finding and column that differs.",
    key=("comparison", "run_id", "record_key", "kind", "column_name"),
    partitioned_by="run_at",
    clustered_by=("comparison", "kind"),
    expires=True,
)
COMPARISON_PENDING = Schema(
    "comparison_pending",
    (_COMPARISON, *STAMP, *UNSETTLED.columns),
    "A row per run and mismatch of a row that was still changing. The next run reads it to see which have lasted.",
    key=("comparison", "run_id", "fingerprint"),
    partitioned_by="run_at",
    clustered_by=("comparison",),
    expires=True,
)


@dataclass(frozen=True)
class ComparisonReport(Report):
    """The report of one comparison: its own rows in the shared tables."""

    # The comparison's name. It has only letters, digits and underscores, so it is safe inside `own_rows`.
    name: str
    # Only a comparison with a `settle` time can have pending keys, which changed too recently to be judged. So only
    # such a comparison writes to comparison_pending.
    has_settle_time: bool = False

    @property
    def tables(self) -> dict[str, Schema]:
        tables = {"summary": COMPARISON_RUNS, "report_differences": COMPARISON_DIFFERENCES}
        return tables | ({"report_pending": COMPARISON_PENDING} if self.has_settle_time else {})

    def own_rows(self, part: str) -> str:
        """The SQL condition that picks this comparison's rows, which is the same in each of the shared tables."""
        return f"comparison = '{self.name}'"
