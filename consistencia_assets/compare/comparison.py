"""A comparison, as data, and which columns it comes to once both sides' are known."""

import difflib
import unicodedata
from collections import Counter
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal

from consistencia_assets.compare.coverage import ColumnCoverage, Tally, TypeChange
from consistencia_assets.compare.values import Number, Rule, rule_for
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.foreign import foreign
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import MOST_COLUMNS, Field, Side
from consistencia_assets.systems.warehouse_table import DELETED_AT, WarehouseTable


@dataclass(frozen=True)
class Pairing:
    """A column of the source, and how it is found in the target."""

    name: str
    # Its name there, if it has another.
    target: str | None = None
    tolerance: Decimal | None = None


@dataclass(frozen=True)
class Comparison:
    source: Side
    target: Side
    key: tuple[str, ...]
    # None: every column of the source.
    columns: tuple[Pairing, ...] | None = None
    ignore: tuple[str, ...] = ()
    # For a side that is a log of events: the columns by which its latest row of each key is the greatest.
    source_latest_by: tuple[str, ...] = ()
    target_latest_by: tuple[str, ...] = ()
    # These name columns of the source.
    group_by: str | None = None
    window_column: str | None = None
    updated: str | None = None
    settle: timedelta = timedelta(0)
    # Other names and tolerances. Unlike `columns`, these leave no column out.
    adjusted: tuple[Pairing, ...] = ()
    # If not, a finding has its key and its column, and neither side's value.
    show_values: bool = True


@dataclass(frozen=True)
class Roles:
    """One side's columns that say which rows count, and how they are grouped."""

    latest_by: tuple[Field, ...]
    group_by: Field | None
    dated_by: Field | None
    updated: Field | None


@dataclass(frozen=True)
class Plan:
    keys: tuple[Rule, ...]
    values: tuple[Rule, ...]
    source: Roles
    target: Roles
    columns: ColumnCoverage


@dataclass(frozen=True)
class _Columns:
    side: Side
    fields: Sequence[Field]

    def find(self, name: str) -> Field | None:
        """Names match in any case, unless the side has several that differ only so."""
        exact = [field for field in self.fields if field.name == name]
        found = exact or [field for field in self.fields if _folded(field.name) == _folded(name)]
        if len(found) > 1:
            raise Refused(f"In {self.side.label}, {name} could be {' or '.join(field.name for field in found)}.")
        return found[0] if found else None

    def need(self, *names: str, remedy: str = "") -> list[Field]:
        found = [self.find(name) for name in names]
        if lacking := [name for name, field in zip(names, found, strict=True) if field is None]:
            known = {_folded(field.name): field.name for field in self.fields}
            near = [known[one] for name in lacking[:5] for one in difflib.get_close_matches(_folded(name), known, 1)]
            hint = f" Did you mean {', '.join(near)}?" if near else f" It has {', '.join(list(known.values())[:12])}."
            if any(field.is_cell for field in self.fields):  # With no header, its names are values.
                hint = foreign(hint, "") + ("" if near else " Check that it has its header.")
            raise Refused(f"{self.side.label} has no column {', '.join(lacking)}.{hint}{remedy}")
        return [field for field in found if field]


def without_deleted_rows(systems: Systems, comparison: Comparison) -> Comparison:
    """A feed's copy keeps the rows that its source deleted. They count only against a side that has the mark too."""

    def live(side: Side, other: Side) -> Side:
        if not (isinstance(side, WarehouseTable) and side.is_a_feeds_copy(systems)):
            return side
        return side if _Columns(other, other.fields(systems)).find(DELETED_AT.name) else replace(side, only_live=True)

    source, target = comparison.source, comparison.target
    return replace(comparison, source=live(source, target), target=live(target, source))


def make_plan(systems: Systems, comparison: Comparison) -> Plan:
    """Fails, naming the column, if one is lacking or cannot be compared: nothing is skipped in silence."""
    source, target = (_Columns(side, side.fields(systems)) for side in (comparison.source, comparison.target))
    declared = comparison.columns or ()
    named = list(zip(source.need(*(one.name for one in declared)), declared, strict=True))
    adjusted = zip(source.need(*(one.name for one in comparison.adjusted)), comparison.adjusted, strict=True)
    pairings = _pairings(named, adjusted)
    keys, ignored = list(dict.fromkeys(source.need(*comparison.key))), source.need(*comparison.ignore)
    if ignored_keys := [field.name for field in keys if field in ignored]:
        raise Refused(f"{ignored_keys[0]} is part of the key, so it cannot be ignored.")
    # A key that is only renamed does not narrow the columns.
    is_narrowed = comparison.columns is not None and not (named and all(one.target and it in keys for it, one in named))
    every_column = [field for field in source.fields if not field.only_if_named]
    chosen = list(dict(named)) if is_narrowed else every_column
    values = [field for field in chosen if field not in (*keys, *ignored)]
    if idle := [
        one.name for field, one in pairings.items() if one.tolerance and field not in (*chosen, *keys, *ignored)
    ]:
        raise Refused(f"{idle[0]} has a tolerance, but `columns` leaves it out. Add it there, or remove the tolerance.")
    if len(keys) + len(values) > MOST_COLUMNS:
        raise Refused(f"{source.side.label} has over {MOST_COLUMNS:,} columns to compare. Name fewer.")

    def name_in_target(field: Field) -> str:
        return pairings.get(field, Pairing(field.name)).target or field.name

    def rules(fields: Sequence[Field], *, are_keys: bool) -> tuple[Rule, ...]:
        remedy = "" if are_keys else " Ignore what is not to be compared."
        theirs = target.need(*map(name_in_target, fields), remedy=remedy)
        tolerances = (pairings.get(field, Pairing("")).tolerance for field in fields)
        return tuple(_rule(*one, are_keys) for one in zip(fields, theirs, tolerances, strict=True))

    roles = (comparison.group_by, comparison.window_column, comparison.updated)
    group, dated, updated = (source.need(name)[0] if name else None for name in roles)
    ours = Roles(tuple(source.need(*comparison.source_latest_by)), group, dated, updated)
    theirs = Roles(
        tuple(target.need(*comparison.target_latest_by)),
        group and target.find(name_in_target(group)),
        dated and target.need(name_in_target(dated))[0],
        updated and target.find(name_in_target(updated)),
    )
    for field in filter(None, (dated, updated, theirs.dated_by, theirs.updated)):
        if field.kind not in ("timestamp", "date", "text"):
            raise Refused(f"{field.name} is {field.type_name}, and a window or `updated` needs a time.")
    key_rules, value_rules = rules(keys, are_keys=True), rules(values, are_keys=False)
    unnamed = [field for field in every_column if field not in (*chosen, *keys)] if is_narrowed else []
    reasons = dict.fromkeys(unnamed, "not_named") | dict.fromkeys(ignored, "ignored")
    left_out = {field: (reason, name_in_target(field)) for field, reason in reasons.items()}
    columns = _column_coverage(source, target, key_rules, value_rules, left_out)
    return Plan(key_rules, value_rules, ours, theirs, columns)


def _pairings(
    named: Iterable[tuple[Field, Pairing]], adjusted: Iterable[tuple[Field, Pairing]]
) -> dict[Field, Pairing]:
    pairings: dict[Field, Pairing] = {}
    for field, one in named:
        earlier = pairings.setdefault(field, one)
        if (one.target or one.tolerance) and replace(earlier, name=one.name) != one:
            raise Refused(f"{field.name} is named twice among the columns, in two ways. Name it once.")
    for field, one in adjusted:
        earlier = pairings.get(field, Pairing(field.name))
        if (earlier.target and one.target) or None not in (earlier.tolerance, one.tolerance):
            raise Refused(f"{field.name} is given two names in the target, or two tolerances. Give it one.")
        tolerance = earlier.tolerance if one.tolerance is None else one.tolerance
        pairings[field] = Pairing(field.name, one.target or earlier.target, tolerance)
    return pairings


def _column_coverage(
    source: _Columns,
    target: _Columns,
    keys: Sequence[Rule],
    values: Sequence[Rule],
    left_out: Mapping[Field, tuple[str, str]],
) -> ColumnCoverage:
    """`left_out` has, for each column of the source that is not compared, the reason and its name in the target."""
    rules = [*keys, *values]
    # Any other key stays as it is written, whatever the type on the other side.
    inexact = [*(rule for rule in keys if rule.kind == "timestamp"), *values]
    ours = {field: reason for field, (reason, _) in left_out.items()}
    by_name = {_folded(name): reason for reason, name in left_out.values()}
    paired = {rule.target for rule in rules}
    theirs = {
        field: by_name.get(_folded(field.name), "only_in_target")
        for field in target.fields
        if field not in paired and not field.only_if_named
    }
    not_compared: dict[str, list[str]] = {}
    for field, reason in [*ours.items(), *(one for one in theirs.items() if one[1] == "only_in_target")]:
        not_compared.setdefault(reason, []).append(field.name)

    def tally(side: _Columns, judged: set[Field], reasons: Mapping[Field, str]) -> Tally:
        read = sum(not field.only_if_named or field in judged or field in reasons for field in side.fields)
        return Tally(read=read, judged=len(judged), set_aside=Counter(reasons.values()))

    is_one_system = source.side.system == target.side.system
    return ColumnCoverage(
        tallies={
            "source": tally(source, {rule.source for rule in rules}, ours),
            "target": tally(target, paired, theirs),
        },
        compared=[rule.source.name for rule in rules],
        not_compared=not_compared,
        compared_as={rule.source.name: rule.compared_as for rule in inexact if rule.compared_as},
        type_changes=[
            TypeChange(column=rule.source.name, source=rule.source.type_name, target=rule.target.type_name)
            for rule in rules
            if _has_changed_type(rule.source, rule.target, is_one_system=is_one_system)
        ],
    )


def _has_changed_type(source: Field, target: Field, *, is_one_system: bool) -> bool:
    """Two systems have their own names for one type, such as `bigint` and INT64. A cell has no type."""
    if source.is_cell or target.is_cell:
        return False
    if is_one_system:
        return source.type_name != target.type_name
    return (source.kind, source.digits) != (target.kind, target.digits)


def _rule(source: Field, target: Field, tolerance: Decimal | None, is_key: bool) -> Rule:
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


def _folded(name: str) -> str:
    return unicodedata.normalize("NFC", name).strip().casefold()
