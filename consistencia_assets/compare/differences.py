"""Compares values: by one signature for each row in the first pass, and column by column in the second look."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass

import pyarrow as pa

from consistencia_assets.compare.coverage import SideName
from consistencia_assets.compare.key import Key
from consistencia_assets.compare.values import Rule
from consistencia_assets.warehouse.interface import Column, Expression, Query, Schema, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, sql, sql_file, union_all
from consistencia_assets.warehouse.work import WorkArea

# One query compares at most this many columns. A join of many rows with hundreds of columns would not fit in DuckDB's
# memory.
_MOST_COLUMNS_PER_QUERY = 40
_EQUAL_AFTER_ALL = Schema("equal_after_all", (Column("record_key", "STRING"), Column("position", "INT64")))


@dataclass(frozen=True)
class Values:
    """The columns that are compared besides the key."""

    # Each column's rule, by the name that the column has in both sides' queries: v0, v1 and so on.
    # With no rules, only keys are compared.
    rules: Mapping[str, Rule]

    @property
    def names(self) -> list[str]:
        """The columns' names in the source, which are the names that users see."""
        return [rule.source.name for rule in self.rules.values()]

    def signed(self, rows: Relation, side: SideName, *, unreliable_nulls: Sequence[str] = ()) -> Query:
        """That side's rows with a `signature`: a hash that is equal on both sides when all the values are.

        Each value is hashed in its *form*, in which equal values look alike, such as a number without trailing zeros. A
        row with NULL in one of the columns `unreliable_nulls` gets no signature, which makes its key a suspect. That is
        for columns in which the other side's read cannot tell NULL from a value.
        """
        forms = [
            _Form(Fragment(f"form{n}"), Expression(rule.form(getattr(rule, side), column)))
            for n, (column, rule) in enumerate(self.rules.items())
        ]
        columns = [Fragment(name) for name in unreliable_nulls]
        return sql_file("compare/signed.sql", rows=rows, forms=forms, unreliable_nulls=columns)

    @property
    def paired(self) -> list[Fragment]:
        """The columns that put both sides' values of a key side by side, from tables called source and target.

        They are expected0, found0, expected1 and so on. The source's value is `expected`, and the target's is `found`.
        """
        return [
            Fragment(f"source.{name} AS expected{n}, target.{name} AS found{n}") for n, name in enumerate(self.rules)
        ]

    @property
    def any_differs(self) -> Fragment:
        """A condition that is true where a table called source differs from one called target in any of the columns."""
        conditions = (rule.differs(f"source.{name}", f"target.{name}") for name, rule in self.rules.items())
        return Fragment(" OR ".join(f"({condition})" for condition in conditions))


@dataclass(frozen=True)
class _Form:
    """A column of signed.sql: the expression that brings one value to the form in which it is hashed, and its alias."""

    alias: Fragment
    expression: Expression


@dataclass(frozen=True)
class _Test:
    """The SQL that compares one column of the value pairs, for differences.sql."""

    # The column's place among those that are compared, counted from 0.
    position: Fragment
    differs: Expression
    # The condition that the values may be equal all the same, so that Python must judge them. None means that SQL is
    # always sure of this column.
    is_unsure: Expression | None


def find_differences(work: WorkArea, key: Key, values: Values, pairs: Relation) -> WorkTable:
    """A row for each key and column whose values differ. `pairs` has the key's columns and `values.paired`."""
    tests = [_test_of(position, rule) for position, rule in enumerate(values.rules.values())]
    size = _MOST_COLUMNS_PER_QUERY
    # With no column to compare, one query still runs, to make the empty table.
    groups = [tests[start : start + size] for start in range(0, len(tests), size)] or [[]]
    queries = [
        sql_file("compare/differences.sql", key=key, pairs=pairs, tests=group, column_names=values.names)
        for group in groups
    ]
    if len(queries) == 1:
        differences = work.build("differences", queries[0])
    else:
        parts = [work.build(f"differences_{n}", query) for n, query in enumerate(queries)]
        differences = work.build("differences", union_all(sql("SELECT * FROM {{ part }}", part=part) for part in parts))
    if differences.row_count and any(test.is_unsure for test in tests):
        return _without_equal_values(work, key, list(values.rules.values()), differences)
    return differences


def _test_of(position: int, rule: Rule) -> _Test:
    expected, found = f"expected{position}", f"found{position}"
    is_unsure = rule.unsure(expected, found)
    return _Test(
        Fragment(str(position)), Expression(rule.differs(expected, found)), Expression(is_unsure) if is_unsure else None
    )


def _without_equal_values(work: WorkArea, key: Key, rules: Sequence[Rule], differences: WorkTable) -> WorkTable:
    """Has Python judge the differences that SQL was unsure of, and returns the table without those that are equal."""
    unsure = work.build("unsure", sql_file("compare/unsure_differences.sql", key=key, differences=differences))
    equal = work.load(_EQUAL_AFTER_ALL, (_equal_rows(batch, rules) for batch in work.batches(unsure)))
    if not equal.row_count:
        return differences
    query = sql_file("compare/sure_differences.sql", key=key, differences=differences, equal=equal)
    return work.build("sure_differences", query)


def _equal_rows(unsure: pa.RecordBatch, rules: Sequence[Rule]) -> pa.RecordBatch:
    """The key and the column's position of each of these differences whose two values its rule finds equal."""
    rows = zip(*(unsure[name].to_pylist() for name in ("position", "expected", "found")), strict=True)
    is_equal = pa.array([rules[position].same(expected, found) for position, expected, found in rows], pa.bool_())
    return unsure.filter(is_equal).select(_EQUAL_AFTER_ALL.names).cast(_EQUAL_AFTER_ALL.arrow)
