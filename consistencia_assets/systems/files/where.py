"""A file's `where`. It runs in the warehouse, on columns that have the types that their cells spell."""

from collections.abc import Sequence
from dataclasses import replace

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.side import Field, Kind, Selected, Selection
from consistencia_assets.warehouse.dialect import parse_condition
from consistencia_assets.warehouse.interface import Condition, Identifier, Named

_TYPES: dict[Kind, str] = {"boolean": "BOOL", "timestamp": "TIMESTAMP", "date": "DATE", "time": "TIME"}


def with_columns_of(where: str, selection: Selection, fields: Sequence[Field], label: str) -> Selection:
    """The selection, and after it the columns that the condition names."""
    from sqlglot import exp  # It is slow to import, and every command imports this package.

    named = {column.parts[0].name.casefold() for column in parse_condition(where).find_all(exp.Column)}
    used = [field for field in fields if field.name.casefold() in named]
    if len(used) > len({field.name.casefold() for field in used}):
        raise BadRequest(f"`where: {where}` names a column that {label} has twice, in different letter case.")
    return replace(selection, columns=(*selection.columns, *(Selected(one, one.spells or one.kind) for one in used)))


def filtered(work: WorkArea, rows: Sql, where: str, selection: Selection, size: int) -> Sql:
    """The first `size` columns of the rows that meet the condition. The rest are the condition's own."""
    names: dict[str, Named | Sql] = {"rows": rows, "where": Condition(where)}
    # Under other names, since the file may have a column that is called c0.
    inner = [f"c{n} AS consistencia_{n}" for n in range(size)]
    for n, one in list(enumerate(selection.columns))[size:]:
        names[f"column{n}"] = Identifier(one.field.name)
        inner.append(f"{_typed(work, rows, f'c{n}', one)} AS {{column{n}}}")
    outer = ", ".join(f"consistencia_{n} AS c{n}" for n in range(size))
    return Sql(f"(SELECT {outer} FROM (SELECT {', '.join(inner)} FROM {{rows}}) AS file WHERE {{where}})", names)


def _typed(work: WorkArea, rows: Sql, column: str, selected: Selected) -> str:
    if selected.field.is_cell and selected.field.spells is None:
        return "NULL"
    if selected.compared_as == "decimal":
        fits = rf"REGEXP_CONTAINS({column}, r'^-?\d{{1,29}}(\.\d{{1,9}}0*)?$')"
        misfits = work.naming(rows=rows).bind("misfits", f"SELECT 1 AS n FROM {{rows}} WHERE NOT {fits} LIMIT 1")
        return f"CAST({column} AS {'FLOAT64' if work.systems.warehouse.rows(misfits) else 'NUMERIC'})"
    if selected.compared_as == "timestamp" and selected.field.digits > 6:
        column = rf"REGEXP_REPLACE({column}, r'(\.\d\d\d\d\d\d)\d+', r'\1')"
    return f"CAST({column} AS {_TYPES[selected.compared_as]})" if selected.compared_as in _TYPES else column
