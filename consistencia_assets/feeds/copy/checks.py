"""A feed's `checks` and `references`. They count the copy's live rows that fail, and change none."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.core.errors import Refused
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.warehouse_table import DELETED_AT, IS_LIVE
from consistencia_assets.warehouse.interface import Condition, Identifier, Named, Row, Table


@dataclass(frozen=True)
class Check(ABC):
    # ASCII letters, digits and underscores. No other check of its feed has it.
    name: str
    table: Table

    @property
    @abstractmethod
    def description(self) -> str: ...

    def failing_rows(self, work: WorkArea, among: Sql | None = None) -> int:
        """`among` has some rows with the copy's columns. By default, the whole copy is read."""
        return work.count(self._failing(work.systems, "1 AS one", among))

    def some_failing_keys(self, systems: Systems, key: Sequence[str], most: int) -> list[Row]:
        names = {f"key{n}": Identifier(name) for n, name in enumerate(key)}
        failing = self._failing(systems, ", ".join(f"stored.{{{alias}}} AS {alias}" for alias in names), None)
        text = f"SELECT * FROM {{failing}} ORDER BY {', '.join(names)} LIMIT {most}"
        rows = WorkArea(systems).naming(failing=failing, **names).select("failing_keys", text)
        return [dict(zip(key, row.values(), strict=True)) for row in rows]

    def stamp(self, systems: Systems, *, is_failing: bool) -> str:
        """Changes when an earlier count no longer holds, though the copy has not changed."""
        return self.description

    def _failing(self, systems: Systems, selected: str, among: Sql | None) -> Sql:
        text = f"(SELECT {selected} FROM {{checked}} AS stored WHERE {IS_LIVE} AND {{fails}})"
        return Sql(text, {"checked": among or self.table, "fails": self._fails(systems)})

    @abstractmethod
    def _fails(self, systems: Systems) -> Sql: ...


@dataclass(frozen=True)
class RowCheck(Check):
    """As with SQL's CHECK, a row passes where the condition is NULL."""

    condition: str

    @property
    def description(self) -> str:
        return f"Every live row meets: {self.condition}"

    def _fails(self, systems: Systems) -> Sql:
        _columns(systems, self.table)
        return Sql("NOT {condition}", {"condition": Condition(self.condition)})


@dataclass(frozen=True)
class Reference(Check):
    """As with a foreign key, NULL passes. A row that a feed has marked as deleted cannot be referred to."""

    column: str
    parent: Table
    parent_column: str

    @property
    def description(self) -> str:
        return f"Every live row's {self.column} is in {self.parent}.{self.parent_column}."

    def stamp(self, systems: Systems, *, is_failing: bool) -> str:
        """The rows that were lacking may have come."""
        if not is_failing:
            return self.description
        _columns(systems, self.parent)
        return f"{self.description} {systems.warehouse.size(self.parent)}"

    def _fails(self, systems: Systems) -> Sql:
        _columns(systems, self.table, self.column)
        is_copy = DELETED_AT.name in _columns(systems, self.parent, self.parent_column)
        same = "parent.{parent_column} = stored.{column}" + (f" AND parent.{IS_LIVE}" if is_copy else "")
        names: dict[str, Named] = {
            "column": Identifier(self.column),
            "parent": self.parent,
            "parent_column": Identifier(self.parent_column),
        }
        return Sql(
            f"stored.{{column}} IS NOT NULL AND NOT EXISTS (SELECT 1 FROM {{parent}} AS parent WHERE {same})", names
        )


def _columns(systems: Systems, table: Table, *needed: str) -> list[str]:
    if (columns := systems.warehouse.columns(table)) is None:
        raise Refused(f"The table {table} does not exist. Load it before it is checked.")
    names = [column.name for column in columns]
    if lacking := [name for name in needed if name.lower() not in names]:
        raise Refused(f"{table} has no column {lacking[0]}. Check `references`.")
    return names
