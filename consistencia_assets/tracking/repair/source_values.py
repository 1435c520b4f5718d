"""Reads from a comparison's source the values that go into the messages of a repair."""

import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from datetime import datetime
from typing import Any

from consistencia_assets.compare.tables.plan import source_fields
from consistencia_assets.compare.tables.sides import TableSides, fetch_keys
from consistencia_assets.compare.values import Rule, rule_for
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.run import Request
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.exact_json import NumberText, parse_json
from consistencia_assets.tracking.layers.declared_comparison import DeclaredComparison
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import sql, sql_file
from consistencia_assets.warehouse.work import temporary_work

_JSON_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]+)?")


def require_columns(systems: Systems, layer: DeclaredComparison, names: Sequence[str]) -> None:
    """Raises unless the layer's source has each of these columns."""
    source_fields(systems, layer.comparison.for_a_few_rows(is_a_trial=True).source, names)


def source_values(
    systems: Systems, layer: DeclaredComparison, names: Sequence[str], gap_ids: Sequence[str]
) -> dict[str, Row]:
    """By the id of each open gap whose key the source has now, that row's value in each named column, ready for JSON.

    The key is read from the source too. The ledger has it in the form in which it is compared, such as in lower case.
    """
    run = layer.open_run("", Request(), systems.settings)
    with layer.hiding_values_if_asked(), temporary_work(systems.warehouse) as work:
        sides = layer.open_sides_for_lookups(systems, work, run)
        rules = _rules(systems, sides, names)
        source, key = replace(sides.source, plan=replace(sides.plan, values=tuple(rules))), sides.key
        gaps = layer.keyed_gaps(systems, sides.plan, layer.gaps(systems).build_open(work, (), gap_ids)).keyed
        keys = work.build("keys", sql("SELECT DISTINCT {{ key.columns }} FROM {{ gaps }}", key=key, gaps=gaps))
        rows = source.look_up(keys, fetch_keys(work, keys, len(key.names)), None)
        query = sql_file("tracking/repair/source_values.sql", key=key, gaps=gaps, rows=rows)
        return {
            row["gap_id"]: {
                name: _as_json(row[f"v{n}"], rule) for n, (name, rule) in enumerate(zip(names, rules, strict=True))
            }
            for row in work.read(work.build("source_values", query))
        }


def _rules(systems: Systems, sides: TableSides, names: Sequence[str]) -> list[Rule]:
    """For each named column, the rule by which it would be compared with itself, which says how to read it."""
    rules, in_key = [], [rule.source for rule in sides.plan.keys]
    for field in source_fields(systems, sides.source.side, names):
        # A member that was null in every row seen so far may have any type, which reading it as JSON keeps.
        if field.may_be_omitted and not field.inferred_kind and field not in in_key:
            field = replace(field, kind="json")
        if not (rule := rule_for(field, field, is_key=field in in_key)):
            raise Refused(f"The repair's message has {field.name}, which is {field.type_name} and cannot be read.")
        rules.append(rule)
    return rules


def _as_json(value: Any, rule: Rule) -> Any:
    """A value as the side gave it, in the type that it has in JSON. A time is ISO text in UTC."""
    if isinstance(value, datetime):
        return value.isoformat().replace("+00:00", "Z")
    if isinstance(value, float):
        value = repr(value)
    if not isinstance(value, str):
        return value
    if rule.kind == "decimal":
        # DuckDB writes a DECIMAL(3, 3) as .500. JSON has no NaN, so that stays text.
        number = re.sub(r"^(-?)\.", r"\g<1>0.", value)
        return NumberText(number) if _JSON_NUMBER.fullmatch(number) else value
    if rule.kind == "boolean":
        return {"true": True, "false": False}.get(value, value)
    if rule.kind == "json":
        with suppress(ValueError):
            return parse_json(value)
    return value
