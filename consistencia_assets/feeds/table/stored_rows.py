"""The rows of a table feed's copy, under the names c0, c1 and so on, by which the feed's queries know its columns."""

from collections.abc import Sequence

from consistencia_assets.feeds.table.columns import CopiedColumn
from consistencia_assets.warehouse.interface import Identifier, Query, Table
from consistencia_assets.warehouse.sql import Fragment, fragment, join_with, sql


def stored_rows(target: Table, columns: Sequence[CopiedColumn], condition: Fragment | None = None) -> Query:
    """The copy's rows, with `is_live` and these columns in the copy's types. A column that it still lacks is NULL.

    `condition` limits the rows. It calls the copy `stored`, and the columns by their real names.
    """
    values = [Fragment("stored._deleted_at IS NULL AS is_live")]
    for n, column in enumerate(columns):
        if column.is_new:
            values.append(Fragment(f"CAST(NULL AS {column.type}) AS c{n}"))
        else:
            name, alias = Identifier(column.name), Fragment(f"c{n}")
            values.append(fragment("stored.{{ name }} AS {{ alias }}", name=name, alias=alias))
    template = "SELECT {{ values }} FROM {{ target }} AS stored {% if condition %}WHERE {{ condition }}{% endif %}"
    return sql(template, values=join_with(", ", values), target=target, condition=condition)


def live_rows_as_read(target: Table, columns: Sequence[CopiedColumn]) -> Query:
    """The copy's live rows, with each value as the source is read: decimals, dates, times of day and bytes as text.

    A copy that has none of the columns, as before the first load, gives no rows. A dry run can therefore compare it.
    """
    if all(column.is_new for column in columns):
        nulls = ", ".join(f"CAST(NULL AS {column.field.sql_type}) AS c{n}" for n, column in enumerate(columns))
        return sql("SELECT {{ nulls }} LIMIT 0", nulls=Fragment(nulls))
    values = ", ".join(f"{column.as_read(f'stored.c{n}')} AS c{n}" for n, column in enumerate(columns))
    template = "SELECT {{ values }} FROM {{ stored }} AS stored WHERE is_live"
    return sql(template, values=Fragment(values), stored=stored_rows(target, columns))
