"""A layer's report: the tables to which each of its runs appends what it found, and how to read them back."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from datetime import datetime

from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.dataset import ReportDataset
from consistencia_assets.warehouse.interface import Column, Query, Row, Schema
from consistencia_assets.warehouse.sql import Fragment, sql, sql_file

# The columns that say which run a row is from. Publishing adds them and SECUENCIA, and the findings have the rest.
STAMP = (c.RUN_ID, c.RUN_AT, c.MODE)
SECUENCIA = c.count("secuencia", "Counts the layer's published runs, so the greatest is the latest.")
WINDOW = (
    Column("window_lower", "TIMESTAMP", "Start of the window, included."),
    Column("window_end", "TIMESTAMP", "End of the window, excluded."),
)
COMPLETO = Column("completo", "BOOL", "False if too much could not be compared to certify the window.", True)


class Report(ABC):
    """Declares the tables of a layer's report. Each table is a "part" of the report, and has a short name as such."""

    @property
    @abstractmethod
    def tables(self) -> dict[str, Schema]:
        """The schema of each part. The part `summary` gets one row from each run, and has WINDOW and COMPLETO."""

    @property
    def own_tables(self) -> dict[str, Schema]:
        """Those of `tables` that no other layer writes to. Each of them is an asset of the layer in Dagster."""
        return {}

    def own_rows(self, part: str) -> str:
        """An SQL condition that picks this layer's rows from the part's table, which others may also write to.

        The users may have a job of their own that writes to the same tables. By default the condition leaves out that
        job's rows, which have no `run_id`.
        """
        return "run_id IS NOT NULL"

    def is_result(self, column: Column) -> bool:
        """Whether two runs must agree in that column for the second to count as a repeat, which publishes no rows."""
        # Percentages follow from the counts, and a table that the users made may have rounded them.
        return column.type != "FLOAT64"

    @property
    def summary(self) -> Schema:
        return self.tables["summary"]

    def finding_schema(self, part: str) -> Schema:
        """The schema of the work table that holds one run's rows for a part. It lacks STAMP and SECUENCIA."""
        return Schema(part, tuple(column for column in self.tables[part].columns if column not in (*STAMP, SECUENCIA)))


@dataclass(frozen=True)
class PublishedReport:
    """Reads what a layer has published. Wherever a `run` is taken or returned, it is that run's row of the summary."""

    dataset: ReportDataset
    report: Report

    def select(self, part: str, run: Row | None = None) -> Query:
        """The layer's rows of that part, or only one run's. The part's table must exist."""
        schema = self.report.tables[part]
        query = sql_file(
            "warehouse/published_rows.sql",
            columns=self.dataset.declared_columns(schema),
            table=self.dataset.table(schema),
            is_own_row=Fragment(self.report.own_rows(part)),
            run_id=run["run_id"] if run else None,
            run_at=run["run_at"] if run else None,
        )
        return query.named(f"published_{part}")

    def rows(self, part: str, run: Row | None = None) -> list[Row]:
        """The result of `select`, for a part that is small enough to hold in memory."""
        return self.dataset.warehouse.rows(self.select(part, run))

    def runs(self) -> list[Row]:
        """Every published run, latest first."""
        # A table is not adopted until it exists and has our required columns, which the first run sees to.
        runs = self.rows("summary") if self.dataset.is_adopted(self.report.summary) else []
        return sorted(runs, key=publishing_order, reverse=True)

    def run(self, run_id: str | None) -> Row | None:
        """The published run that has this id, or None if there is none."""
        if not (run_id and self.dataset.is_adopted(self.report.summary)):
            return None
        query = sql("SELECT * FROM {{ runs }} WHERE run_id = {{ run_id }}", runs=self.select("summary"), run_id=run_id)
        return max(self.dataset.warehouse.rows(query.named("published_run")), key=publishing_order, default=None)


def publishing_order(run: Row) -> tuple[int, datetime]:
    """A key that sorts the rows of a summary in the order in which they were published."""
    return run["secuencia"], run["run_at"]
