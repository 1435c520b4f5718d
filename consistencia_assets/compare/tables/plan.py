"""Resolves a comparison against the columns that its sides really have, and chooses a rule for each column.

A *rule* says when two values of a column are equal. A *pairing* is what the user declared about one column: its name in
the target, and a tolerance. A column with `only_if_named`, such as a document's `_id`, is compared only if the user
names it.
"""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal

from consistencia_assets.compare.comparison import Comparison, Pairing
from consistencia_assets.compare.coverage import ColumnCoverage, Tally, TypeChange
from consistencia_assets.compare.differences import Values
from consistencia_assets.compare.key import Key
from consistencia_assets.compare.values import Number, Rule, rule_for
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.foreign import foreign
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import MOST_COLUMNS, Field, Side
from consistencia_assets.systems.warehouse_table import DELETED_AT, WarehouseTable


@dataclass(frozen=True)
class Roles:
    """The columns of one side that have a special role."""

    # In a log of events, the columns whose greatest values mark a key's latest row. Empty for any other side.
    latest_by: tuple[Field, ...]
    # The column by which findings are grouped.
    group_by: Field | None
    # The comparison's `window_column`, whose time puts a row in a run's window.
    dated_by: Field | None
    # The column that says when a row last changed.
    updated: Field | None


@dataclass(frozen=True)
class Plan:
    """A comparison with each name resolved to a column of each side."""

    # The rule for each column of the key, and for each other column that is compared.
    keys: tuple[Rule, ...]
    values: tuple[Rule, ...]
    source: Roles
    target: Roles
    # Which columns are compared and which are not, as a result reports them.
    columns: ColumnCoverage
    settle: timedelta

    @property
    def key(self) -> Key:
        """The key as the queries have it, where its columns are called k0, k1 and so on."""
        return Key(tuple(f"k{n}" for n in range(len(self.keys))))

    @property
    def compared_values(self) -> Values:
        """The other columns as the queries have them, where they are called v0, v1 and so on."""
        return Values({f"v{n}": rule for n, rule in enumerate(self.values)})


@dataclass(frozen=True)
class _Columns:
    """The columns of one side, to be looked up by the names that a user typed."""

    side: Side
    fields: Sequence[Field]

    def find(self, name: str) -> Field | None:
        """The column of that name, in any letter case. An exact match wins when several differ only in case."""
        exact = [field for field in self.fields if field.name == name]
        found = exact or [field for field in self.fields if _fold(field.name) == _fold(name)]
        if len(found) > 1:
            raise Refused(f"In {self.side.label}, {name} could be {' or '.join(field.name for field in found)}.")
        return found[0] if found else None

    def require(self, *names: str, remedy: str = "") -> list[Field]:
        """The columns of these names. If one does not exist, the error suggests similar names and adds `remedy`."""
        found = [self.find(name) for name in names]
        if lacking := [name for name, field in zip(names, found, strict=True) if field is None]:
            known = {_fold(field.name): field.name for field in self.fields}
            near = [known[match] for name in lacking[:5] for match in difflib.get_close_matches(_fold(name), known, 1)]
            hint = f" Did you mean {', '.join(near)}?" if near else f" It has {', '.join(list(known.values())[:12])}."
            # In a file that lacks its header, the column names are really data, which must not reach an alert.
            if any(field.is_cell for field in self.fields):
                hint = foreign(hint, "") + ("" if near else " Check that it has its header.")
            raise Refused(f"{self.side.label} has no column {', '.join(lacking)}.{hint}{remedy}")
        return [field for field in found if field]


def without_deleted_rows(systems: Systems, comparison: Comparison) -> Comparison:
    """The comparison, with a side that is a feed's copy limited to its live rows.

    Such a copy keeps the rows that its source deleted, and marks them in `_deleted_at`. They stay in the comparison
    only if the other side has that column too.
    """

    def live(side: Side, other: Side) -> Side:
        if not (isinstance(side, WarehouseTable) and side.is_a_feeds_copy(systems)):
            return side
        return side if _Columns(other, other.fields(systems)).find(DELETED_AT.name) else replace(side, only_live=True)

    source, target = comparison.source, comparison.target
    return replace(comparison, source=live(source, target), target=live(target, source))


def source_fields(systems: Systems, source: Side, names: Sequence[str]) -> list[Field]:
    """The side's columns of these names, in any letter case. It raises if one does not exist."""
    return _Columns(source, source.fields(systems)).require(*names)


def make_plan(systems: Systems, comparison: Comparison) -> Plan:
    """Asks both sides for their columns, pairs them, and chooses a rule for each pair.

    Raises Refused, naming the column, if one does not exist or cannot be compared. Nothing is skipped in silence.
    """
    source, target = (_Columns(side, side.fields(systems)) for side in (comparison.source, comparison.target))
    source, target = _with_omitted_columns(comparison, source, target)
    named = _with_fields(source, comparison.columns or ())
    # `adjusted` has the columns that are renamed or have a tolerance. Unlike `columns`, it leaves no other column out.
    pairings = _merge_pairings(named, _with_fields(source, comparison.adjusted))
    keys, ignored = list(dict.fromkeys(source.require(*comparison.key))), source.require(*comparison.ignore)
    if ignored_keys := [field.name for field in keys if field in ignored]:
        raise Refused(f"{ignored_keys[0]} is part of the key, so it cannot be ignored.")

    # A list of columns that only gives the key its name in the target does not leave the other columns out.
    only_renames_the_key = bool(named) and all(pairing.target and field in keys for field, pairing in named)
    is_narrowed = comparison.columns is not None and not only_renames_the_key
    every_column = [field for field in source.fields if not field.only_if_named]
    chosen = list(dict(named)) if is_narrowed else every_column
    values = [field for field in chosen if field not in (*keys, *ignored)]
    for field, pairing in pairings.items():
        if pairing.tolerance and field not in (*chosen, *keys, *ignored):
            remedy = "Add it there, or remove the tolerance."
            raise Refused(f"{pairing.name} has a tolerance, but `columns` leaves it out. {remedy}")
    if len(keys) + len(values) > MOST_COLUMNS:
        raise Refused(f"{source.side.label} has over {MOST_COLUMNS:,} columns to compare. Name fewer.")

    source_roles, target_roles = _resolve_roles(comparison, source, target, pairings)
    key_rules = _choose_rules(keys, target, pairings, are_keys=True)
    value_rules = _choose_rules(values, target, pairings, are_keys=False)
    unnamed = [field for field in every_column if field not in (*chosen, *keys)] if is_narrowed else []
    left_out = dict.fromkeys(unnamed, "not_named") | dict.fromkeys(ignored, "ignored")
    columns = _column_coverage(source, target, pairings, key_rules, value_rules, left_out)
    return Plan(key_rules, value_rules, source_roles, target_roles, columns, comparison.settle)


def _with_omitted_columns(comparison: Comparison, source: _Columns, target: _Columns) -> tuple[_Columns, _Columns]:
    """Both sides' columns, where a side that lists none gets those of the other side, and those that are named.

    Such a side is JSON without a row. It is an empty table, and not one that lacks its columns.
    """
    pairings = [*(comparison.columns or ()), *comparison.adjusted]
    in_target = {_fold(pairing.name): pairing.target for pairing in pairings if pairing.target}
    if not source.fields:
        in_source = {_fold(pairing.target): pairing.name for pairing in pairings if pairing.target}
        names = [in_source.get(_fold(field.name), field.name) for field in target.fields]
        source = _made_up(source.side, [*names, *comparison.key, *comparison.named_in_source])
    if not target.fields:
        names = [in_target.get(_fold(field.name), field.name) for field in source.fields]
        target = _made_up(target.side, [*names, *comparison.target_latest_by])
    return source, target


def _made_up(side: Side, names: Iterable[str]) -> _Columns:
    distinct = {_fold(name): name for name in names}.values()
    return _Columns(side, [Field(name, "text", "empty", is_untyped=True, may_be_omitted=True) for name in distinct])


def _with_fields(source: _Columns, pairings: Sequence[Pairing]) -> list[tuple[Field, Pairing]]:
    return list(zip(source.require(*(pairing.name for pairing in pairings)), pairings, strict=True))


def _merge_pairings(
    named: Iterable[tuple[Field, Pairing]], adjusted: Iterable[tuple[Field, Pairing]]
) -> dict[Field, Pairing]:
    """One pairing for each source column that `columns` or `adjusted` names. Two that contradict each other fail."""
    pairings: dict[Field, Pairing] = {}
    for field, pairing in named:
        earlier = pairings.setdefault(field, pairing)
        if (pairing.target or pairing.tolerance) and replace(earlier, name=pairing.name) != pairing:
            raise Refused(f"{field.name} is named twice among the columns, in two ways. Name it once.")
    for field, pairing in adjusted:
        earlier = pairings.get(field, Pairing(field.name))
        if (earlier.target and pairing.target) or None not in (earlier.tolerance, pairing.tolerance):
            raise Refused(f"{field.name} is given two names in the target, or two tolerances. Give it one.")
        tolerance = earlier.tolerance if pairing.tolerance is None else pairing.tolerance
        pairings[field] = Pairing(earlier.name, pairing.target or earlier.target, tolerance)
    return pairings


def _name_in_target(field: Field, pairings: Mapping[Field, Pairing]) -> str:
    """The name to look for in the target. It is as the user typed it, in case two columns there differ only in case."""
    pairing = pairings.get(field, Pairing(field.name))
    return pairing.target or pairing.name


def _resolve_roles(
    comparison: Comparison, source: _Columns, target: _Columns, pairings: Mapping[Field, Pairing]
) -> tuple[Roles, Roles]:
    """The roles of the source and of the target. The target needs the window's column, and may lack the others."""
    names = (comparison.group_by, comparison.window_column, comparison.updated)
    group, dated, updated = (source.require(name)[0] if name else None for name in names)
    of_source = Roles(tuple(source.require(*comparison.source_latest_by)), group, dated, updated)
    of_target = Roles(
        tuple(target.require(*comparison.target_latest_by)),
        target.find(_name_in_target(group, pairings)) if group else None,
        target.require(_name_in_target(dated, pairings))[0] if dated else None,
        target.find(_name_in_target(updated, pairings)) if updated else None,
    )
    for field in filter(None, (dated, updated, of_target.dated_by, of_target.updated)):
        if field.kind not in ("timestamp", "date", "text"):
            raise Refused(f"{field.name} is {field.type_name}, and a window or `updated` needs a time.")
    return of_source, of_target


def _choose_rules(
    fields: Sequence[Field], target: _Columns, pairings: Mapping[Field, Pairing], *, are_keys: bool
) -> tuple[Rule, ...]:
    """A rule for each of these columns of the source, against its column in the target."""
    remedy = "" if are_keys else " Ignore what is not to be compared."
    in_target = target.require(*(_name_in_target(field, pairings) for field in fields), remedy=remedy)
    return tuple(
        _choose_rule(field, other, pairings[field].tolerance if field in pairings else None, is_key=are_keys)
        for field, other in zip(fields, in_target, strict=True)
    )


def _choose_rule(source: Field, target: Field, tolerance: Decimal | None, *, is_key: bool) -> Rule:
    rule = rule_for(source, target, is_key=is_key, as_number=tolerance is not None and not is_key)
    types = f"{source.name} is {source.type_name} in the source and {target.type_name} in the target"
    if rule is None:
        remedy = "Choose another key." if is_key else "Ignore it, or compare a view that casts it."
        raise Refused(f"{types}, which cannot be compared. {remedy}")
    if tolerance is None:
        return rule
    if is_key or not isinstance(rule, Number):
        raise Refused(f"{types}. A tolerance is for a number that is not a key.")
    return replace(rule, tolerance=tolerance)


def _column_coverage(
    source: _Columns,
    target: _Columns,
    pairings: Mapping[Field, Pairing],
    keys: Sequence[Rule],
    values: Sequence[Rule],
    left_out_of_source: Mapping[Field, str],
) -> ColumnCoverage:
    """Accounts for every column of both sides. `left_out_of_source` has the reason for each that is not compared."""
    rules = [*keys, *values]
    paired = {rule.target for rule in rules}
    reason_by_name = {_fold(_name_in_target(field, pairings)): why for field, why in left_out_of_source.items()}
    left_out_of_target = {
        field: reason_by_name.get(_fold(field.name), "only_in_target")
        for field in target.fields
        if field not in paired and not field.only_if_named
    }
    not_compared: dict[str, list[str]] = {}
    for field, reason in left_out_of_source.items():
        not_compared.setdefault(reason, []).append(field.name)
    if only_in_target := [field.name for field, reason in left_out_of_target.items() if reason == "only_in_target"]:
        not_compared["only_in_target"] = only_in_target

    # A key that is not a time is compared exactly as it is written, so there is nothing to say of how it was compared.
    may_be_inexact = [*(rule for rule in keys if rule.kind == "timestamp"), *values]
    is_one_system = source.side.system == target.side.system
    return ColumnCoverage(
        tallies={
            "source": _tally_columns(source, {rule.source for rule in rules}, left_out_of_source),
            "target": _tally_columns(target, paired, left_out_of_target),
        },
        compared=[rule.source.name for rule in rules],
        not_compared=not_compared,
        compared_as={rule.source.name: rule.compared_as for rule in may_be_inexact if rule.compared_as},
        type_changes=[
            TypeChange(column=rule.source.name, source=rule.source.type_name, target=rule.target.type_name)
            for rule in rules
            if _has_changed_type(rule.source, rule.target, is_one_system=is_one_system)
        ],
    )


def _tally_columns(side: _Columns, judged: set[Field], left_out: Mapping[Field, str]) -> Tally:
    """Counts a side's columns. One that is compared only if named does not count unless it was named."""
    read = sum(not field.only_if_named or field in judged or field in left_out for field in side.fields)
    return Tally(read=read, judged=len(judged), set_aside=Counter(left_out.values()))


def _has_changed_type(source: Field, target: Field, *, is_one_system: bool) -> bool:
    """Whether the result should list the column under `type_changes`.

    Two systems have their own names for one type, such as `bigint` and INT64, so between systems only the kind counts.
    A column of a CSV, of a sheet, of JSON or of SQLite has no type at all.
    """
    if source.is_untyped or target.is_untyped or source.is_cell or target.is_cell:
        return False
    if is_one_system:
        return source.type_name != target.type_name
    return (source.kind, source.digits) != (target.kind, target.digits)


def _fold(name: str) -> str:
    """A column's name without the differences that people do not see: case, outer spaces and Unicode composition."""
    return unicodedata.normalize("NFC", name).strip().casefold()
