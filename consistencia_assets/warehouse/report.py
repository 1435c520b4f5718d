"""What publishing needs to know of a layer's report tables."""

from abc import ABC, abstractmethod

from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Schema

# Publishing adds these. The findings have the rest.
STAMP = (c.RUN_ID, c.RUN_AT, c.MODE)
SECUENCIA = c.count("secuencia", "Counts the layer's published runs, so the greatest is the latest.")
WINDOW = (
    Column("window_lower", "TIMESTAMP", "Start of the window, included."),
    Column("window_end", "TIMESTAMP", "End of the window, excluded."),
)
COMPLETO = Column("completo", "BOOL", "False if too much could not be compared to certify the window.", True)


class Report(ABC):
    @property
    @abstractmethod
    def tables(self) -> dict[str, Schema]:
        """By the work table that has a run's rows for each. `summary` has one row, with WINDOW and COMPLETO."""

    def own_rows(self, part: str) -> str:
        """A condition. Rows of the users' own job have no `run_id`, and count for nothing."""
        return "run_id IS NOT NULL"

    def is_result(self, column: Column) -> bool:
        """Whether two runs that found the same must agree in that column."""
        # Percentages follow from the counts, and an adopted table may have rounded them.
        return column.type != "FLOAT64"

    @property
    def summary(self) -> Schema:
        return self.tables["summary"]

    def finding_schema(self, part: str) -> Schema:
        """The columns of a table that come from the findings."""
        return Schema(part, tuple(column for column in self.tables[part].columns if column not in (*STAMP, SECUENCIA)))
