"""A feed's `checks` and `references`. Each counts the live rows of the copy that fail it, and changes no row."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.core.errors import Refused
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.warehouse_table import DELETED_AT
from consistencia_assets.warehouse.interface import Condition, Identifier, Query, Row, Table
from consistencia_assets.warehouse.sql import Fragment, Relation, fragment, join_with, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class Check(ABC):
    """A rule that every live row of a copy should meet."""

    # It is made of ASCII letters, digits and underscores, and is unique within its feed.
    name: str
    # The copy.
    table: Table

    @property
    @abstractmethod
    def description(self) -> str:
        """The rule, as a sentence for people."""

    def count_failing(self, systems: Systems, rows: Relation | None = None) -> int:
        """How many of `rows`, which have the copy's columns, are live and fail. By default the whole copy is read."""
        return WorkArea(systems.warehouse).count(self._failing_rows(systems, rows or self.table, Fragment("1 AS one")))

    def some_failing_keys(self, systems: Systems, key: Sequence[str], most: int) -> list[Row]:
        """The lowest keys of the live rows that fail. `key` names the columns to return."""
        aliases = [Fragment(f"key{n}") for n in range(len(key))]
        columns = [
            fragment("stored.{{ column }} AS {{ alias }}", column=Identifier(name), alias=alias)
            for name, alias in zip(key, aliases, strict=True)
        ]
        query = sql(
            "SELECT * FROM {{ failing }} ORDER BY {{ key }} LIMIT {{ most }}",
            failing=self._failing_rows(systems, self.table, join_with(", ", columns)),
            key=join_with(", ", aliases),
            most=Fragment(str(most)),
        )
        return [dict(zip(key, row.values(), strict=True)) for row in systems.warehouse.rows(query)]

    def all_failing_rows(self, systems: Systems) -> Query:
        return self._failing_rows(systems, self.table, Fragment("*"))

    def stamp(self, systems: Systems, *, is_failing: bool) -> str:
        """A text that is stored with a count. When the text changes, the rows are counted again.

        By default it is the rule itself. A change that the text misses, such as a deleted parent row, shows only at the
        next proof.
        """
        return self.description

    def _failing_rows(self, systems: Systems, rows: Relation, columns: Fragment) -> Query:
        template = "SELECT {{ columns }} FROM {{ rows }} AS stored WHERE _deleted_at IS NULL AND {{ fails }}"
        return sql(template, columns=columns, rows=rows, fails=self._failure_condition(systems))

    @abstractmethod
    def _failure_condition(self, systems: Systems) -> Fragment:
        """The condition that the row `stored` fails. Raises `Refused` if a table or a column does not exist."""


@dataclass(frozen=True)
class RowCheck(Check):
    """An entry of `checks`. As with SQL's CHECK, a row passes where the condition is NULL."""

    # In GoogleSQL, as the user wrote it.
    condition: str

    @property
    def description(self) -> str:
        return f"Every live row meets: {self.condition}"

    def _failure_condition(self, systems: Systems) -> Fragment:
        _require_table(systems, self.table)
        return fragment("NOT {{ condition }}", condition=Condition(self.condition))


@dataclass(frozen=True)
class Reference(Check):
    """An entry of `references`: each value of `column` should be in `parent_column` of the table `parent`.

    As with a foreign key, NULL passes. A parent row that a feed has marked as deleted does not count.
    """

    column: str
    parent: Table
    parent_column: str

    @property
    def description(self) -> str:
        return f"Every live row's {self.column} is in {self.parent}.{self.parent_column}."

    def stamp(self, systems: Systems, *, is_failing: bool) -> str:
        """The rule and, while it fails, the parent's size, so that new parent rows cause a new count."""
        if not is_failing:
            return self.description
        _require_table(systems, self.parent)
        return f"{self.description} {systems.warehouse.size(self.parent)}"

    def _failure_condition(self, systems: Systems) -> Fragment:
        _require_table(systems, self.table, self.column)
        parent_columns = _require_table(systems, self.parent, self.parent_column)
        has_parent = sql_file(
            "feeds/copy/parent_rows.sql",
            column=Identifier(self.column),
            parent=self.parent,
            parent_column=Identifier(self.parent_column),
            parent_marks_deletions=DELETED_AT.name in parent_columns,
        )
        template = "stored.{{ column }} IS NOT NULL AND NOT EXISTS {{ has_parent }}"
        return fragment(template, column=Identifier(self.column), has_parent=has_parent)


def _require_table(systems: Systems, table: Table, column_name: str | None = None) -> list[str]:
    """Refuses a table that does not exist or lacks the column. Returns the names of its columns, in lower case."""
    if (columns := systems.warehouse.columns(table)) is None:
        raise Refused(f"The table {table} does not exist. Load it before it is checked.")
    names = [column.name for column in columns]
    if column_name is not None and column_name.lower() not in names:
        raise Refused(f"{table} has no column {column_name}. Check `references`.")
    return names
