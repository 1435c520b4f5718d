"""What a day of the three daily layers would bill on BigQuery, worked out from the statements that they run.

No emulator bills. So the layers run on DuckDB, in a world that is a hundredth of the users', and each
statement is priced by BigQuery's rules: whole columns, by their types' sizes; only the days that a condition
on the bare `issuedat` leaves; at least 10 MB for each table. Clustering is given no credit.
"""

import re
import tempfile
from collections import Counter, defaultdict
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import duckdb
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
import sqlglot
from sqlglot import exp
from sqlglot.optimizer.pushdown_projections import pushdown_projections
from sqlglot.optimizer.qualify import qualify
from sqlglot.optimizer.scope import traverse_scope

from consistencia_assets.invoices.catalogue import LAYERS
from consistencia_assets.tracking.english_views import GAPS_VIEW
from consistencia_assets.tracking.ledgers import LEDGERS
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets.warehouse.interface import Expression, Identifier, WorkTable
from consistencia_assets_tests.support.world import NOW, World

SCALE, LOSSES, LEAST = 100, 50, 10 * 2**20
# 4.1 million invoices in each 90 days, and 100 million rows in all.
INVOICES, DAYS = 66_700_000 // SCALE, 1464
# Invoices of every day in the rest of the last year are written again, 31,000 in all.
REWRITTEN = f"n % 400 = 0 AND n BETWEEN {INVOICES * 91 // DAYS} AND {INVOICES * 365 // DAYS}"
WRITTEN_AT = NOW - timedelta(hours=30)
REPORTS = [table for layer in LAYERS for table in layer.report.tables.values()]
OURS = {one.name: one.names for one in (*LEDGERS, GAPS_VIEW, *REPORTS)}

_INVOICES = f"""
SELECT n, md5('u' || n)::UUID::VARCHAR AS uuid, md5('i' || n)::UUID::VARCHAR AS id,
    'BEN' || lpad((n % 14)::VARCHAR, 6, '0') || 'AB1' AS rfc,
    TIMESTAMPTZ '{NOW.isoformat()}' - to_seconds(n * {DAYS} * 86400 // {INVOICES}) AS issuedat,
    'VIGENTE' AS status, 100::DECIMAL(38, 9) AS total, 'MXN' AS currency
FROM range({INVOICES}) AS numbers(n)
"""
# Half have a second row. In 2% of those it is an hour off, which takes a few across the window's start.
_LOG = """
SELECT uuid, id, rfc, issuedat - IF(again AND n % 100 = 0, INTERVAL 1 HOUR, INTERVAL 0 HOUR) AS issuedat,
    issuedat AS createdat, issuedat AS updatedat, issuedat + to_minutes(1 + again::INT) AS load_dts, id AS webhook_uuid,
    status, total, currency
FROM invoices, (VALUES (false), (true)) AS events(again)
WHERE NOT again OR n % 2 = 0
"""


def build(world, rewritten):
    """Each arrow loses LOSSES invoices. Those for which the condition `rewritten` holds were written again lately."""
    updated = f"IF({rewritten}, TIMESTAMPTZ '{WRITTEN_AT}', issuedat)"

    def lost(first):
        return f"n BETWEEN {first} AND {first + 700 * LOSSES - 1} AND n % 700 = {first % 700}"

    with world.hand.connect() as db:
        db.execute(f"""
            CREATE TEMP TABLE invoices AS {_INVOICES};
            INSERT INTO syntage.invoices {_LOG};
            INSERT INTO syntage.invoices
            SELECT uuid, id, rfc, issuedat, issuedat, {updated}, {updated}, id, status, total, currency
            FROM invoices WHERE {rewritten};
            DELETE FROM syntage.invoices WHERE id IN (SELECT id FROM invoices WHERE {lost(1001)});
            CREATE SCHEMA advanced_analytics;
            CREATE TABLE advanced_analytics.invoices AS
            SELECT id, rfc, issuedat, {updated} AS updatedat, status, total, currency
            FROM invoices WHERE NOT ({lost(1001)} OR {lost(1002)})
        """)
        columns = f"* EXCLUDE (n), issuedat AS createdat, {updated} AS updatedat, {lost(1001)} OR {lost(1003)}"
        recent = db.sql(
            f"SELECT {columns} AS lost FROM invoices WHERE n < {INVOICES * 100 // DAYS} OR {rewritten} ORDER BY n"
        )
        rows = recent.to_arrow_table().to_pylist()
        tables = {name: db.table(name).to_arrow_table() for name in ("syntage.invoices", "advanced_analytics.invoices")}
    world.issue(*reversed(rows))
    world.index(*(row for row in rows if not row.pop("lost")))
    return tables


def column_bytes(column):
    if pa.types.is_string(column.type) or pa.types.is_large_string(column.type):
        return (pc.sum(pc.binary_length(column)).as_py() or 0) + 2 * (len(column) - column.null_count)
    size = 1 if pa.types.is_boolean(column.type) else 16 if pa.types.is_decimal(column.type) else 8
    return size * (len(column) - column.null_count)


def days_read(table, scope, parameters):
    """The table's days that pass the conditions on its bare date, in its own SELECT or the one around it."""
    conditions, bare = [], {"issuedat"}
    for select in (scope.expression, scope.parent and scope.parent.expression):
        if not isinstance(select, exp.Select):
            break
        where = select.args.get("where")
        parts = [] if not where else where.this.flatten() if isinstance(where.this, exp.And) else [where.this]
        for part in parts:
            names = {column.name for column in part.find_all(exp.Column)}
            if names and names <= bare and not part.find(exp.Cast, exp.Select):
                conditions.append(part.transform(lambda n: exp.column("issuedat") if isinstance(n, exp.Column) else n))
        bare = {
            one.alias for one in select.selects if isinstance(one.unalias(), exp.Column) and one.unalias().name in bare
        }
    text = exp.and_(exp.true(), *conditions).sql("duckdb")
    used = {name: parameters[name] for name in re.findall(r"\$(\w+)", text)}
    with duckdb.connect() as db:
        db.execute("SET TimeZone = 'UTC'").register("rows", table.select(["issuedat"]))
        return {day for (day,) in db.execute(f"SELECT DISTINCT issuedat::DATE FROM rows WHERE {text}", used).fetchall()}


def price(warehouse, query, users_tables):
    """The bytes for each table that the query names."""
    data = {
        name: pq.read_table(warehouse._path(table)) if isinstance(table, WorkTable) else users_tables.get(str(table))
        for name, table in query.tables.items()
        if not isinstance(table, Identifier | Expression)
    }

    def filled(placeholder):
        named = query.tables[name := placeholder[1]]
        if isinstance(named, Expression):
            return named.text.replace("{column}", f"`{named.column}`")
        return f"t_{name}" if name in data else f"`{named.name}`"

    text = re.sub(r"\{(\w+)\}", filled, query.text)
    tree = sqlglot.parse_one(text, read="bigquery")
    columns = {
        name: OURS[query.tables[name].name] if rows is None else rows.column_names for name, rows in data.items()
    }
    schema = {f"t_{name}": dict.fromkeys(names, "UNKNOWN") for name, names in columns.items()}
    tree = pushdown_projections(qualify(tree, "bigquery", schema=schema, validate_qualify_columns=False))
    read = defaultdict(lambda: defaultdict(set))
    for scope in traverse_scope(tree):
        for alias, source in scope.sources.items():
            name = source.name.removeprefix("t_") if isinstance(source, exp.Table) else None
            if data.get(name) is None:  # A ledger or a report, which is too small to pass the least.
                continue
            is_work = isinstance(query.tables[name], WorkTable)
            days = set() if is_work else days_read(data[name], scope, query.parameters)
            for column in scope.expression.find_all(exp.Column):
                if column.table == alias and column.name in data[name].column_names:
                    read[name][column.name] |= days
    billed = {}
    for name, table in data.items():
        size = 0
        for column, days in read[name].items():
            values = table[column]
            if not isinstance(query.tables[name], WorkTable):
                values = values.filter(pc.is_in(table["issuedat"].cast(pa.date32()), pa.array(days, pa.date32())))
            size += column_bytes(values)
        billed[name] = max(LEAST, size * SCALE)
    return billed


def main():
    with tempfile.TemporaryDirectory() as folder, World(Path(folder)) as world:
        tables = build(world.with_values(), REWRITTEN)
        world.now += timedelta(hours=5)
        price_a_day(world, tables, "with values")
        price_a_day(world, tables, "keys only", COMPARE_COLUMNS="none", REPORT_DATASET="keys_only")
    with tempfile.TemporaryDirectory() as folder, World(Path(folder)) as world:
        tables = build(world.with_values(), "false")
        world.now += timedelta(hours=5)
        price_a_day(world, tables, "with no write outside the window")


def price_a_day(world, tables, title, **settings):
    day, translate = 0, DuckDBWarehouse._sql
    for layer in ("ingestion", "source", "transform"):
        billed = Counter()

        def priced(warehouse, query, billed=billed):
            is_view = query.name.startswith(("consistencia_", "faltantes_"))
            for name, size in () if is_view else price(warehouse, query, tables).items():
                table = str(query.tables[name])
                billed[f"{query.name} of {table}" if table in tables else "our own tables"] += size
            return translate(warehouse, query)

        with patch.object(DuckDBWarehouse, "_sql", priced):
            result = world.cli("run", layer, **settings)
        assert f"{LOSSES} missing" in result.stdout, result
        day += billed.total()
        parts = ", ".join(f"{name} {size / 1e9:.1f}" for name, size in billed.most_common())
        print(f"{layer}: {billed.total() / 1e9:.1f} GB ({parts})", flush=True)
    print(f"a day of three layers, {title}: {day / 1e9:.1f} GB")


if __name__ == "__main__":
    main()
