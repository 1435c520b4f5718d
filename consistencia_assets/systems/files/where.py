"""Applies the user's `where` to a file. The condition runs in the warehouse, after the file has been loaded there."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.systems.side import Field, Kind, Selected, Selection, Side
from consistencia_assets.warehouse.dialect import parse_condition
from consistencia_assets.warehouse.interface import Condition, Identifier, Query
from consistencia_assets.warehouse.sql import Fragment, Relation, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

_TYPES: dict[Kind, str] = {"boolean": "BOOL", "timestamp": "TIMESTAMP", "date": "DATE", "time": "TIME"}


def rows_where(
    work: WorkArea, side: Side, fields: Sequence[Field], selection: Selection, load: Callable[[Selection], Relation]
) -> Query:
    """The selected columns of the rows that meet the side's `where`. `load` stores every row of a selection.

    The columns that the condition names are loaded too, and are then dropped.
    """
    where = str(side.where)
    wider = _with_columns_of(where, selection, fields, side.label)
    return _filter_rows(work, load(wider), where, wider, len(selection.columns))


def _with_columns_of(where: str, selection: Selection, fields: Sequence[Field], label: str) -> Selection:
    """The selection, followed by the columns that the condition names. `label` names the file in an error."""
    from sqlglot import exp  # It is slow to import, and only a file with a `where` needs it.

    named = {column.parts[0].name.casefold() for column in parse_condition(where).find_all(exp.Column)}
    used = [field for field in fields if field.name.casefold() in named]
    if len(used) > len({field.name.casefold() for field in used}):
        raise BadRequest(f"`where: {where}` names a column that {label} has twice, in different letter case.")
    # A column of a CSV or a sheet is text, but the condition sees it as `cell_kind`, the kind that its cells parse as.
    added = (Selected(field, field.cell_kind or field.kind) for field in used)
    return replace(selection, columns=(*selection.columns, *added))


def _filter_rows(work: WorkArea, rows: Relation, where: str, selection: Selection, wanted_columns: int) -> Query:
    """The rows that meet the condition, with only their first `wanted_columns` columns.

    `selection` describes the columns of `rows`. It comes from `_with_columns_of`, so the condition's columns are last.
    """
    condition_columns = [
        (_typed_value(work, rows, f"c{n}", selected), Identifier(selected.field.name))
        for n, selected in enumerate(selection.columns)
        if n >= wanted_columns
    ]
    return sql_file(
        "systems/files/where.sql",
        rows=rows,
        wanted=[Fragment(f"c{n}") for n in range(wanted_columns)],
        condition_columns=condition_columns,
        where=Condition(where),
    )


def _typed_value(work: WorkArea, rows: Relation, column: str, selected: Selected) -> Fragment:
    """The column of `rows` in the type that its cells parse as, so that `amount > 9` compares numbers and not text."""
    if selected.field.is_cell and selected.field.cell_kind is None:
        return Fragment("NULL")  # The column is empty, and a NULL without a type can be compared with anything.
    if selected.compared_as == "decimal":
        return Fragment(f"CAST({column} AS {'NUMERIC' if _fits_numeric(work, rows, column) else 'FLOAT64'})")
    if selected.compared_as == "timestamp" and selected.field.digits > 6:
        column = rf"REGEXP_REPLACE({column}, r'(\.\d\d\d\d\d\d)\d+', r'\1')"  # A TIMESTAMP keeps six digits.
    if selected.compared_as in _TYPES:
        return Fragment(f"CAST({column} AS {_TYPES[selected.compared_as]})")
    return Fragment(column)


def _fits_numeric(work: WorkArea, rows: Relation, column: str) -> bool:
    """Whether NUMERIC holds every value of the column exactly: 29 digits before the point, and 9 after it."""
    fits = Fragment(rf"REGEXP_CONTAINS({column}, r'^-?\d{{1,29}}(\.\d{{1,9}}0*)?$')")
    misfits = sql("SELECT 1 AS n FROM {{ rows }} WHERE NOT {{ fits }} LIMIT 1", rows=rows, fits=fits)
    return not work.rows(replace(misfits, name="misfits"))
