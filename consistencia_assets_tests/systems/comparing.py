"""Runs the engine, and reads a side, as the product does."""

from contextlib import closing

import pyarrow as pa

from consistencia_assets.compare.comparison import Comparison, Pairing, Scope
from consistencia_assets.compare.engine import Engine
from consistencia_assets.compare.tables.sides import TableSides
from consistencia_assets.systems.side import Selected, Selection
from consistencia_assets.systems.warehouse_table import WarehouseTable
from consistencia_assets.warehouse.interface import Table
from consistencia_assets.warehouse.work import temporary_work
from consistencia_assets_tests.compare.test_diff import create


def table(world, query, name="b"):
    """A table of the warehouse, from DuckDB's SQL."""
    create(world, **{name: query})
    return WarehouseTable(Table("t", name))


def compare(world, source, target, key="id", columns=None, window=None, **options):
    """The counts, and each finding as (key, kind) or (key, column)."""
    pairings = columns and tuple(Pairing(*name.split("=")) for name in columns.split(","))
    comparison = Comparison(source, target, tuple(key.split(",")), pairings, **options)
    counts, rows = run_engine(world, comparison, window)
    return counts, sorted(((row["record_key"], row["column_name"] or row["kind"]) for row in rows), key=str)


def run_engine(world, comparison, window=None):
    """The counts, and the row of each finding."""
    with closing(world.connect()) as systems, temporary_work(systems.warehouse) as work:
        result = Engine(work, TableSides.of(systems, work, comparison, Scope(world.now, window))).compare()
        return result.counts, list(work.read(result.listing.findings))


def findings(*arguments, **options):
    return compare(*arguments, **options)[1]


def selecting(world, side, names=None, **options):
    with closing(world.connect()) as systems:
        fields = {field.name: field for field in side.fields(systems)}
    chosen = map(fields.get, names.split(",")) if names else fields.values()
    return Selection(tuple(Selected(field, field.kind) for field in chosen), 1, **options)


def read(world, side, selection=None, keys=None):
    keys = None if keys is None else pa.table({"k0": pa.array(keys, pa.string())})
    with closing(world.connect()) as systems:
        batches = side.batches(systems, selection or selecting(world, side), keys)
        return [tuple(row.values()) for batch in batches for row in batch.to_pylist()]
