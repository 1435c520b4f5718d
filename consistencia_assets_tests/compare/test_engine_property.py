"""The engine against a definition in plain Python, over random types, keys and planted differences."""

import json
from collections import Counter, defaultdict
from datetime import UTC, date, datetime, time, timedelta
from decimal import Decimal
from random import Random
from unittest.mock import patch

import pytest
from hypothesis import given, settings

from consistencia_assets.compare.comparison import Comparison, Pairing, Scope
from consistencia_assets.compare.engine import Engine
from consistencia_assets.compare.tables import checksums
from consistencia_assets.compare.tables.sides import TableSides
from consistencia_assets.systems.warehouse_table import WarehouseTable
from consistencia_assets.warehouse.interface import Table
from consistencia_assets.warehouse.work import temporary_work
from consistencia_assets_tests.layers.random_records import seeds
from consistencia_assets_tests.support.world import NOW, World
from consistencia_assets_tests.systems.comparing import run_engine

MIDNIGHT = datetime.combine(NOW.date(), time(), UTC)
MOMENTS = [MIDNIGHT + timedelta(microseconds=step) for step in (0, 1, 1000, 3_600_000_000, 86_400_000_000)]
DECIMALS = list(map(Decimal, ("0", "1.5", "1.51", "1.510000001", "-0.000000001", "100", "9007199254740993")))
# For each type of the warehouse, values that are nearly alike.
VALUES = {
    "INT64": [0, 1, 100, -1, 2**53, 2**53 + 1],
    "FLOAT64": [0.0, -0.0, 1.5, 1.51, 0.1 + 0.2, 0.3, 100.0, 2.0**53, 1e-9, float("nan"), float("inf")],
    "NUMERIC": DECIMALS,
    "STRING": ["", " ", "a", "A", "a ", "ñ", "1.50", "1e2", "100", "0100", "+1", "0.3", "NaN", '"', "\\", "null"],
    "BOOL": [True, False],
    "TIMESTAMP": MOMENTS,
    "DATETIME": [moment.replace(tzinfo=None) for moment in MOMENTS],
    "DATE": [moment.date() for moment in MOMENTS],
}
NUMBERS, TIMES = ("INT64", "FLOAT64", "NUMERIC"), ("TIMESTAMP", "DATETIME", "DATE")
FAMILIES = [(*NUMBERS, "STRING"), NUMBERS, TIMES, ("STRING",), ("BOOL",)]
KEYS = {"INT64": list(range(12)), "STRING": ["a", "A", "ab", "b", "", "1", "01", '","', "ñ", "2", "3", "4"]}


def meaning(value, types, tolerance=None):
    """Of a value that is compared between those two types."""
    if value is None or not set(types) & {*NUMBERS, *TIMES}:
        return value
    if isinstance(value, date):
        return value.replace(tzinfo=UTC) if isinstance(value, datetime) else datetime.combine(value, time(), UTC)
    # A tolerance says that the column holds numbers.
    if (
        isinstance(value, str)
        and tolerance is None
        and (value[:1] == "+" or (value[:1] == "0" and value[1:2].isdigit()))
    ):
        return "a code", value
    try:
        number = Decimal(repr(value) if isinstance(value, float) else value)
    except ArithmeticError:
        return "no number", value
    return "NaN" if number.is_nan() else number


def equal(one, other, types, tolerance):
    one, other = meaning(one, types, tolerance), meaning(other, types, tolerance)
    are_finite = all(isinstance(value, Decimal) and value.is_finite() for value in (one, other))
    return abs(one - other) <= (tolerance or 0) if are_finite else one == other


def definition(source, target, key, columns):
    found, sides = set(), [defaultdict(list), defaultdict(list)]
    for rows, by_key in zip((source, target), sides, strict=True):
        for row in rows:
            by_key[tuple(None if row[name] is None else str(row[name]) for name in key)].append(row)
    no_key = sum(len(rows) for side in sides for values, rows in side.items() if None in values)
    for values in (values for values in sides[0].keys() | sides[1].keys() if None not in values):
        ours, theirs = sides[0][values], sides[1][values]
        kinds = {"missing": not theirs, "surplus": not ours, "duplicated": max(len(ours), len(theirs)) > 1}
        found |= {(values, kind, None) for kind, holds in kinds.items() if holds}
        for name, rule in columns.items() if len(ours) == len(theirs) == 1 else ():
            if not equal(ours[0][name], theirs[0][name], *rule):
                found.add((values, "different", name))
    return found, no_key


def check_random_tables(world, seed):
    rng = Random(seed)
    key = {f"k{n}": rng.choices(list(KEYS), k=2) for n in range(rng.choice([1, 2, 2, 3]))}
    columns = {}
    for n in range(rng.randrange(2, 12)):
        types = rng.choices(rng.choice(FAMILIES), k=2)
        columns[f"v{n}"] = types, rng.choice([None, Decimal("0.01")]) if set(types) & set(NUMBERS) else None

    def pair_of_rows():
        rows = {}, {}
        for name, types in key.items():
            position = rng.randrange(len(KEYS["INT64"]))
            for row, kind in zip(rows, types, strict=True):
                row[name] = KEYS[kind][position] if rng.random() < 0.97 else None
            if types[0] != types[1] and rng.random() < 0.8:
                rows[types.index("STRING")][name] = str(position)
        for name, (types, _) in columns.items():
            rows[0][name] = value = rng.choice([None, *VALUES[types[0]]])
            others = [None, *VALUES[types[1]]]
            alike = [other for other in others if equal(value, other, types, None)]
            rows[1][name] = rng.choice(alike if alike and rng.random() < 0.85 else others)
        return rows

    pairs = [pair_of_rows() for _ in range(9 if len(key) == 1 else 70)]
    sides = [[pair[n] for pair in pairs if rng.random() < 0.95] for n in (0, 1)]
    tables = [f"{world.settings.log_table.split('.')[0]}.side{n}" for n in (0, 1)]
    for n, table in enumerate(tables):
        types = {
            **{name: kinds[n] for name, kinds in key.items()},
            **{name: one[0][n] for name, one in columns.items()},
        }
        world.hand.create(table, ", ".join(f"{name} {kind}" for name, kind in types.items()))
        world.hand.insert(table, sides[n])

    pairings = tuple(Pairing(name, tolerance=tolerance) for name, (_, tolerance) in columns.items())
    comparison = Comparison(*(WarehouseTable(Table.named(table)) for table in tables), tuple(key), pairings)
    counts, rows = run_engine(world, comparison)
    rows = [row for row in rows if row["kind"] != "no_key"]

    expected, no_key = definition(*sides, key, columns)
    keys = [tuple(json.loads(row["record_key"])) if len(key) > 1 else (row["record_key"],) for row in rows]
    assert Counter(
        (values, row["kind"], row["column_name"]) for values, row in zip(keys, rows, strict=True)
    ) == Counter(expected)
    by_kind = Counter(kind for _, kind in {finding[:2] for finding in expected})
    assert +Counter(counts.kinds) == +Counter(by_kind, no_key=no_key)
    assert counts.by_column == Counter(name for _, _, name in expected if name)
    assert [counts.source_rows, counts.target_rows] == list(map(len, sides))


SMALL_BUCKETS = {"CHECKSUMS_FROM_ROWS": 1, "ROWS_PER_BUCKET": 2}


@settings(max_examples=22)
@given(seed=seeds)
def test_random_tables_agree_with_the_definition(tmp_path_factory, seed):
    with World(tmp_path_factory.mktemp("world")) as world:
        check_random_tables(world, seed)


@settings(max_examples=8)
@given(seed=seeds)
def test_so_they_do_where_checksums_come_first(tmp_path_factory, seed):
    with World(tmp_path_factory.mktemp("world")) as world, patch.multiple(checksums, **SMALL_BUCKETS):
        check_random_tables(world, seed)


@pytest.mark.parametrize(
    ("source", "target", "found"),
    [
        ("1a 2b", "2b 1a", {}),
        ("1a 2b", "1b 2a", {"different": 2}),
        ("1a 2b 2b", "1a 2b 2b", {"duplicated": 1}),
        ("1a 2b", "1a 2b 3c 3c", {"surplus": 1, "duplicated": 1}),
        ("1a 2b 2b", "1a 3c 3c", {"missing": 1, "surplus": 1, "duplicated": 2}),
        ("1a -b", "1a -b", {"no_key": 2}),
    ],
)
def test_no_faults_cancel_out_in_a_checksum(world, source, target, found):
    for name, rows in (("syntage.source", source), ("syntage.target", target)):
        world.hand.create(name, "id STRING, value STRING")
        world.hand.insert(name, [{"id": key.strip("-") or None, "value": value} for key, value in rows.split()])
    comparison = Comparison(*(WarehouseTable(Table("syntage", name)) for name in ("source", "target")), ("id",))
    systems = world.systems()
    with temporary_work(systems.warehouse) as work, patch.object(checksums, "CHECKSUMS_FROM_ROWS", 1):
        result = Engine(work, TableSides.of(systems, work, comparison, Scope(NOW))).compare()
    assert +Counter(result.counts.kinds) == found
    # Rows are grouped by key only in a bucket whose checksums differ.
    assert any(outcomes["read"] for outcomes in result.first_pass.rows_by_outcome.values()) == bool(found)


@pytest.mark.slow
def test_random_tables_agree_on_bigquery(tmp_path, bigquery_settings):
    with World(tmp_path, **bigquery_settings) as world:
        for seed in range(3):
            check_random_tables(world, seed)
