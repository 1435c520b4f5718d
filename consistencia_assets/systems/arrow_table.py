"""A table in the memory of the calling program, as one side of a comparison: that of pandas, Polars or Arrow."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import pyarrow as pa

from consistencia_assets.core.errors import Refused
from consistencia_assets.systems.arrow_types import as_read, field_of
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.data_frames import as_arrow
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
    # The columns that `table` holds as text although they are of another kind, by their names.
    as_text: Mapping[str, Field]
    # A condition in GoogleSQL.
    where: str | None = None

    system = "file"

    @classmethod
    def of(cls, title: str, frame: Any, where: str | None) -> Self:
        """The side for a data frame of pandas, or for anything that exports an Arrow stream."""
        table, as_text = as_arrow(title, frame)
        if len(set(table.column_names)) < table.num_columns:
            raise Refused(f"{title} has two columns of one name. Rename one.")
        return cls(title, table, as_text, where)

    @property
    def label(self) -> str:
        return self.title

    def fields(self, systems: Systems) -> Sequence[Field]:
        return [self.as_text.get(column.name) or field_of(column.name, column.type) for column in self.table.schema]

    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        schema = selection.schema.arrow
        for batch in self.table.to_batches(BATCH_ROWS):
            stored = [(batch[one.field.name], one.field) for one in selection.columns]
            columns = [values if field.name in self.as_text else as_read(values, field) for values, field in stored]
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
