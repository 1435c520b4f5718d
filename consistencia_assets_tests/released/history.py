"""The small history that format 2 was stored by: invoices, a declared comparison and two feeds, over two days.

To pin a later format, let it use what that release has gained, and run it in that release's checkout:

    python -m consistencia_assets_tests.released.history format_N.json
"""

import json
import sys
import tempfile
from pathlib import Path
from unittest.mock import patch

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets_tests.released.going_on import as_text, run
from consistencia_assets_tests.released.incident import FIRST_DAY, LAST_DAY, tick_alerts
from consistencia_assets_tests.support.bigquery_emulator import start_emulator
from consistencia_assets_tests.support.files import write
from consistencia_assets_tests.support.gmail import start_gmail
from consistencia_assets_tests.support.indices import Indices
from consistencia_assets_tests.support.mail import mail
from consistencia_assets_tests.support.opensearch import start_opensearch
from consistencia_assets_tests.support.postgres import Database, start_postgres
from consistencia_assets_tests.support.servers import Reply
from consistencia_assets_tests.support.webhook import Webhook
from consistencia_assets_tests.support.world import DAY, HOUR, World, invoice, invoice_of

FINE, KEPT = invoice("Fine"), invoice("Kept")
# The index lacks these.
OPEN, SENT, SPENT = invoice("Open", "Ñ&A"), invoice("Sent", "B"), invoice("Spent", "B")
ACKNOWLEDGED, CLOSED = invoice("Acknowledged"), invoice("Closed")
EXPIRED = invoice("Expired", issuedat=FIRST_DAY - 30 * DAY + 12 * HOUR)
# The index and the model have another total for the first, and the log an older status for the second.
WRONG, CANCELED = invoice("Wrong"), invoice("Canceled", status="CANCELADO")
# The log lacks these. Syntage deletes the last.
NEVER_LOGGED, OF_WHO_LEFT, WITHDRAWN = invoice("Never", "B"), invoice("Left", "C"), invoice("Withdrawn", "B")
UNMODELLED, KEYLESS = invoice("Unmodelled"), invoice(None, "B")
AS_LOGGED = {**CANCELED, "status": "VIGENTE"}
WRONG_COPY = {**WRONG, "total": 1}
LOGGED = (FINE, KEPT, OPEN, SENT, SPENT, ACKNOWLEDGED, CLOSED, EXPIRED, WRONG, AS_LOGGED, UNMODELLED)

PAYMENTS = "id,shop,amount\n1,north,10\n2,north,20\n3,south,30\n4,south,40\n6,south,60\n"
# 2 is missing, 3 is different, 4 is duplicated and 5 is surplus. 6 is missing until the second day.
FAULTY_PAYMENTS = "id,shop,amount\n1,north,10\n3,south,31\n4,south,40\n4,south,40\n5,north,50\n"
PARTLY_READABLE = "2026-07-23,pan,1.5\n2026-07-23,sal,mucho\n"

DAILY = ("ingestion", "source", "transform", "payments")
FEEDS = ("orders", "merma")
LISTING = ("consistencia_listado", "consistencia_listado_estado")
SENSOR_KEY = "consistencia/alert-sensor"
_AS_GOOGLESQL = {
    "VARCHAR": "STRING",
    "BIGINT": "INT64",
    "INTEGER": "INT64",
    "DOUBLE": "FLOAT64",
    "FLOAT": "FLOAT64",
    "BOOLEAN": "BOOL",
    "BLOB": "BYTES",
    "TIMESTAMP WITH TIME ZONE": "TIMESTAMP",
}


def feeds_dataset(world):
    return f"{world.settings.report_dataset}_raw"


def declare(world):
    world.given |= {"elk_retention_days": 30, "reprocess_attempts": 2, "alert_min": 5}
    world.declare(f"""
        layers: {{ingestion: {{}}, source: {{}}, transform: {{}}, items: {{}}}}
        comparisons:
          payments: {{source: {{file: payments.csv}}, target: {{file: copy.csv}}, key: id, group_by: shop}}
        feeds:
          orders:
            source: {{connection: SHOP_URL, table: public.orders}}
            target: {feeds_dataset(world)}.orders
            key: id
            cursor: updated_at
          merma:
            source: {{connection: MAIL_URL, from: [tiendas@example.com], attachment: "merma*"}}
            target: {feeds_dataset(world)}.merma
            columns: {{fecha: date, sku: text, cantidad: decimal}}
    """)


def lasting_index(world, opensearch_url=None):
    """It has one name and one uuid in every world, since a kept listing is only used for the index that it is of."""

    def with_one_uuid(request, reply):
        if request.method != "GET" or index.shared not in (body := reply.json()):
            return reply
        if settings := body[index.shared].get("settings", {}).get("index"):
            settings["uuid"] = "made-up"
        return Reply.of(body)

    index = Indices(world, opensearch_url, mappings=None)
    index.shared = world.given["elk_indices"] = "consistencia-test-released"
    world.elk_fault = with_one_uuid
    index.create(number_of_shards=1)
    if opensearch_url:
        world.callback(index.call, "DELETE", f"/{index.shared}")
    return index


def lose(world, index):
    """The invoices and the payments on the first day."""
    world.with_values()
    world.issue(*(one for one in LOGGED if one is not AS_LOGGED), CANCELED, NEVER_LOGGED, OF_WHO_LEFT, WITHDRAWN)
    world.log(*LOGGED, KEYLESS)
    index.write([FINE, KEPT, WRONG_COPY, AS_LOGGED, UNMODELLED])
    world.model(*(one for one in LOGGED if one not in (WRONG, UNMODELLED)), WRONG_COPY)
    world.syntage.add_item(invoice_of({**FINE, "id": "item"}))
    world.hand.create(world.settings.items_table, "id STRING, rfc STRING")
    world.hand.insert(world.settings.items_table, [{"id": "other", "rfc": "A"}])
    write(world, "payments.csv", PAYMENTS)
    write(world, "copy.csv", FAULTY_PAYMENTS)


def mend_some(world, index):
    """What has changed in them by the second day."""
    index.write([CLOSED])
    world.syntage.delete(WITHDRAWN["id"])
    write(world, "copy.csv", FAULTY_PAYMENTS + "6,south,60\n")


def open_shop(world, shop):
    """The feeds' sources on the first day. Gives the mailbox."""
    shop.execute("""
        CREATE TABLE orders (
            id int, status text, updated_at timestamptz, total numeric(10,2) DEFAULT 10.5, rate numeric DEFAULT 0.125,
            weight float8 DEFAULT 1.5, paid bool DEFAULT true, due date DEFAULT '2026-08-01', slot time DEFAULT '09:30',
            placed timestamp DEFAULT '2026-07-01 08:00', seal bytea DEFAULT 'ñ', tags jsonb DEFAULT '["ñ"]'
        );
        INSERT INTO orders VALUES (1, 'open', '2026-07-01Z'), (2, 'open', '2026-07-02Z'), (3, 'open', '2026-07-03Z')
    """)
    gmail = world.enter_context(start_gmail())
    gmail.deliver(merma("first", PARTLY_READABLE))
    world.given |= {**gmail.settings, "connections": {"SHOP_URL": shop.url(), "MAIL_URL": gmail.url}}
    return gmail


def trade(shop, gmail):
    """What has changed in them by the second day."""
    shop.execute("DELETE FROM orders WHERE id = 2; INSERT INTO orders VALUES (4, 'open', '2026-07-04Z')")
    gmail.deliver(merma("second", "2026-07-24,leche,2\n"))


def merma(name, lines):
    return mail({"merma.csv": f"fecha,sku,cantidad\n{lines}"}, name=name)


def live(world, opensearch_url, shop):
    def command(line, exit_code):
        result = world.cli(*line.split(), **world.given["connections"])
        assert result.returncode == exit_code, result

    declare(world)
    index, gmail, hook = lasting_index(world, opensearch_url), open_shop(world, shop), Webhook(world)
    world.given["alert_urls"], world.start_pipeline().is_on = hook.url, False
    lose(world, index)

    world.now = FIRST_DAY
    command(f"run {' '.join(DAILY + FEEDS)}", 1)
    command("run items --rfc A", 1)
    command("reprocess --id Spent --canary-wait 1 --publish", 2)
    for tag in ("first", "second"):
        command(f"reprocess --id Spent --tag {tag} --canary-wait 0 --publish", 0)
    command("ack Acknowledged Open --reason unservable --until 2099-12-31 --by ana", 0)
    command("ack Open --undo --by ana", 0)
    command("ack --rfc C --reason left --by ana", 0)

    world.now = LAST_DAY
    mend_some(world, index)
    trade(shop, gmail)
    command(f"run {' '.join(DAILY + FEEDS)}", 1)
    command("run payments", 1)
    command("reprocess --id Sent --canary-wait 0 --publish", 0)
    tick_alerts(world)
    # The home alone knows of this run, and of its alert.
    with patch.object(DuckDBWarehouse, "_attach", side_effect=SystemFault("warehouse", "A made-up outage.")):
        command("run transform", 2)
    return hook.titles


def live_the_feeds(world, shop):
    declare(world)
    gmail, world.now = open_shop(world, shop), FIRST_DAY
    run(world, *FEEDS)
    trade(shop, gmail)
    world.now = LAST_DAY
    run(world, *FEEDS)


def without_nulls(rows):
    return [{name: value for name, value in row.items() if value is not None} for row in rows]


def described(world, dataset):
    """For each table, its columns as the warehouse spells them in GoogleSQL, and its comment or labels."""
    if world.settings.gcp_project_id:
        for name in world.hand.tables(dataset):
            table = world.hand.client.get_table(f"{dataset}.{name}")
            yield (
                name,
                {one.name: _AS_GOOGLESQL.get(one.field_type, one.field_type) for one in table.schema},
                table.labels,
            )
        return
    names = {**_AS_GOOGLESQL, "TIMESTAMP": "DATETIME"}
    with world.hand.connect() as db:
        listed = db.execute(
            "SELECT table_name, comment FROM duckdb_tables() WHERE schema_name = ?", [dataset]
        ).fetchall()
        found = [(name, db.sql(f"DESCRIBE {dataset}.{name}").fetchall(), mark) for name, mark in sorted(listed)]
    for name, columns, mark in found:
        yield name, {c[0]: names.get(c[1], c[1].replace("DECIMAL", "NUMERIC")) for c in columns}, mark


def tables(world, dataset):
    return {
        name: {
            "columns": columns,
            **({"mark": mark} if mark else {}),
            "rows": without_nulls(world.hand.execute(f"SELECT * FROM {dataset}.{name}")),
        }
        for name, columns, mark in described(world, dataset)
    }


def stored(world):
    """Of the home, it leaves out the locks, the work files and the caches."""
    home, instance = world.settings.consistencia_home, world.instance()
    files = sorted([*home.glob("*.json"), *home.glob("pending-runs/*")])
    return {
        "status": json.loads(world.cli("status", "--json").stdout),
        "gaps": without_nulls(world.table("faltantes_historial")),
        "tables": tables(world, world.settings.report_dataset),
        "home": {str(path.relative_to(home)): path.read_text(encoding="utf-8") for path in files},
        "dagster_runs": [
            {"run_id": one.run_id, "job_name": one.job_name, "status": one.status.value, "tags": one.tags}
            for one in reversed(instance.get_runs())
        ],
        "dagster_cursors": instance.daemon_cursor_storage.get_cursor_values({SENSOR_KEY}),
    }


def compactly(value, indent=""):
    """As JSON, with a line for each row."""
    inner = indent + " "
    if isinstance(value, list) and value:
        lines = [inner + json.dumps(one, default=as_text, ensure_ascii=False) for one in value]
        return "[\n" + ",\n".join(lines) + f"\n{indent}]"
    if isinstance(value, dict) and any(isinstance(one, dict | list) for one in value.values()):
        lines = [f'{inner}"{name}": {compactly(one, inner)}' for name, one in value.items()]
        return "{\n" + ",\n".join(lines) + f"\n{indent}}}"
    return json.dumps(value, ensure_ascii=False)


def record(folder):
    """The feeds live on both warehouses, since a copy's types and its position are spelt differently in each."""
    with start_postgres() as port:
        with start_opensearch() as url, World(folder / "duckdb") as world:
            fixture = {"alerts_sent": live(world, url, Database(port).another()), **stored(world)}
            feeds = {"duckdb": tables(world, feeds_dataset(world))}
        with (
            start_emulator(folder) as url,
            World(folder / "bigquery", gcp_project_id="made-up", bigquery_emulator_host=url) as world,
        ):
            live_the_feeds(world, Database(port).another())
            feeds["bigquery"] = tables(world, feeds_dataset(world))
    return {**fixture, "feeds": feeds}


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        Path(sys.argv[1]).write_text(compactly(record(Path(scratch))) + "\n", encoding="utf-8")
