"""A table in the memory of the calling program, as one side of a comparison: that of pandas, Polars or Arrow."""

import sys
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import pyarrow as pa

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.foreign import foreign, kind_of
from consistencia_assets.systems.arrow_types import as_read, field_of
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.files.where import rows_where
from consistencia_assets.systems.side import Field, Selection, StreamedSide
from consistencia_assets.warehouse.interface import BATCH_ROWS
from consistencia_assets.warehouse.sql import Relation
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True, eq=False)
class ArrowTable(StreamedSide):
    """Its columns have Arrow's types, and are compared as those of a Parquet file are."""

    title: str
    table: pa.Table
    # A condition in GoogleSQL.
    where: str | None = None

    system = "file"

    @classmethod
    def of(cls, title: str, frame: Any, where: str | None) -> Self:
        """The side for a data frame of pandas, or for anything that exports an Arrow stream."""
        # A program that has a data frame of pandas has imported it, and any other need not.
        pandas = sys.modules.get("pandas")
        try:
            if pandas and isinstance(frame, pandas.DataFrame):
                # An index with no name is only the rows' positions, which a filter or a sort has left behind.
                named = [name for name in frame.index.names if name is not None and name not in frame.columns]
                table = pa.Table.from_pandas(frame.reset_index(named) if named else frame, preserve_index=False)
            elif hasattr(frame, "__arrow_c_stream__"):
                table = pa.table(frame)
            else:
                raise Refused(f"{title} should be a name, a path or a table, and is a {type(frame).__name__}.")
        except (pa.ArrowException, ValueError, OverflowError) as error:
            cause = foreign("; ".join(map(str, error.args)), kind_of(error))
            raise Refused(f"{title} cannot be read as a table with one type for each column: {cause}") from None
        if len(set(table.column_names)) < table.num_columns:
            raise Refused(f"{title} has two columns of one name. Rename one.")
        return cls(title, table, where)

    @property
    def label(self) -> str:
        return self.title

    def fields(self, systems: Systems) -> Sequence[Field]:
        return [field_of(column.name, column.type) for column in self.table.schema]

    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        schema = selection.schema.arrow
        for batch in self.table.to_batches(BATCH_ROWS):
            columns = [as_read(batch[one.field.name], one.field) for one in selection.columns]
            yield pa.record_batch(columns, names=schema.names).cast(schema)

    def look_up(
        self,
        systems: Systems,
        work: WorkArea,
        name: str,
        selection: Selection,
        keys: pa.Table | None,
        first_read: Relation | None,
    ) -> Relation:
        """Every row that `where` keeps. The table cannot change, so the second look uses the first read again."""
        if first_read:
            return first_read
        load = partial(super().look_up, systems, work, name, keys=None, first_read=None)
        return rows_where(work, self, self.fields(systems), selection, load) if self.where else load(selection)
