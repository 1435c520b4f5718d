"""Turns a table of pandas, Polars or DuckDB into one of Arrow, without the losses that their own conversions allow."""

import re
import sys
from datetime import date, datetime
from typing import Any

import duckdb
import pyarrow as pa

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.foreign import foreign, kind_of
from consistencia_assets.systems.exact_json import json_text
from consistencia_assets.systems.side import Field
from consistencia_assets.systems.sql.names import identifier
from consistencia_assets.systems.warehouse_table import field_of
from consistencia_assets.warehouse.interface import Column

# The types of DuckDB that lose their zone, their range or their meaning in Arrow.
_READ_AS_TEXT = re.compile(r"JSON|DATE|TIME WITH TIME ZONE|U?HUGEINT|BIGNUM|BIT|INTERVAL|UUID")


def as_arrow(title: str, frame: Any) -> tuple[pa.Table, dict[str, Field]]:
    """The table, and the description of each column that is held as text although it is of another kind."""
    # A program that has a data frame of pandas has imported it, and any other need not.
    pandas = sys.modules.get("pandas")
    try:
        if pandas and isinstance(frame, pandas.DataFrame):
            return _of_pandas(title, frame, pandas)
        if isinstance(frame, duckdb.DuckDBPyRelation):
            return _of_duckdb(frame)
        if not hasattr(type(frame), "__arrow_c_stream__"):
            remedy = " Call its `collect` first." if hasattr(frame, "collect") else ""
            raise Refused(f"{title} should be a name, a path or a table, and is a {type(frame).__name__}.{remedy}")
        if "Object" in map(str, getattr(frame, "dtypes", ())):
            raise Refused(f"{title} has a column of Python objects, of which Polars gives only the addresses. Cast it.")
        return pa.table(frame), {}
    except (pa.ArrowException, duckdb.Error, ValueError, TypeError, OverflowError) as error:
        cause = foreign("; ".join(map(str, error.args)), kind_of(error))
        raise Refused(f"{title} cannot be read as a table with one type for each column: {cause}") from None


def _of_pandas(title: str, frame: Any, pandas: Any) -> tuple[pa.Table, dict[str, Field]]:
    # An index with no name is only the rows' positions, which a filter or a sort has left behind.
    named = [name for name in frame.index.names if name is not None]
    for name in (name for name in named if name in frame.columns):
        if not frame.index.get_level_values(name).equals(pandas.Index(frame[name])):
            raise Refused(f"{title} has an index and another column that are both named {name}. Rename one.")
    apart = [name for name in named if name not in frame.columns]
    frame, as_text = frame.reset_index(apart) if apart else frame.copy(deep=False), {}
    for position, (name, values) in enumerate(list(frame.items())):
        types = set(map(type, values.dropna())) if values.dtype == object else set()
        if isinstance(values.dtype, pandas.PeriodDtype):
            # Arrow has only its number, which is the same for a day and for a month.
            frame.isetitem(position, values.map(str, na_action="ignore").astype(object))
        elif dict in types:
            # Arrow would give every dictionary the members of all the others.
            frame.isetitem(position, values.map(json_text, na_action="ignore"))
            as_text[str(name)] = Field(str(name), "json", "json")
        elif pandas.Timestamp in types or {date, datetime} <= types:
            # Arrow would drop the nanoseconds, or after a first date the time of day.
            frame.isetitem(position, pandas.to_datetime(values, utc=True))
    return pa.Table.from_pandas(frame, preserve_index=False), as_text


def _of_duckdb(relation: duckdb.DuckDBPyRelation) -> tuple[pa.Table, dict[str, Field]]:
    as_text = {
        name: field_of(Column(name, str(stored), native_name=name, native_type=str(stored)))
        for name, stored in zip(relation.columns, relation.types, strict=True)
        if _READ_AS_TEXT.fullmatch(str(stored))
    }
    casts = ", ".join(f"CAST({identifier(name)} AS VARCHAR) AS {identifier(name)}" for name in as_text)
    return pa.table(relation.project(f"* REPLACE ({casts})") if casts else relation), as_text
