"""The systems of one seed. The campaign changes plain `Data`, and `sync` writes that to them."""

from copy import copy
from dataclasses import replace
from threading import Lock

import pyarrow as pa
import yaml
from psycopg2.extras import execute_values

from consistencia_assets.demo.syntage import SimulatedSyntage
from consistencia_assets.systems.exact_json import NumberText
from consistencia_assets_tests.faults.index import Index
from consistencia_assets_tests.faults.mail import SHOPS, Mailroom
from consistencia_assets_tests.faults.oracle import MAILED, VALUES, Data
from consistencia_assets_tests.faults.shortcuts import detach_the_file
from consistencia_assets_tests.layers.definitions import NEVER
from consistencia_assets_tests.support.api import Api
from consistencia_assets_tests.support.gmail import start_gmail
from consistencia_assets_tests.support.pipeline import PubSubServer
from consistencia_assets_tests.support.webhook import Webhook
from consistencia_assets_tests.support.world import World, invoice_of

ALERT_MIN = 3

_DECLARATION = yaml.safe_load("""
layers: {ingestion: {}, source: {}, transform: {}, items: {}}
comparisons:
  payments:
    source: {connection: SHOP_URL, table: public.payments}
    target: {table: raw.payments}
    key: id
  refunds:
    source: {connection: SHOP_URL, table: public.refunds}
    target: {connection: SHOP_URL, table: public.refunds_copy}
    key: id
    window: {column: created_at, days: 30}
    updated: updated_at
    settle: 1h
  buro:
    source:
      connection: BURO_URL
      path: /reports
      headers: {X-API-Key: BURO_KEY}
      rows: hydra:member
      next: hydra:view.hydra:next
      total: hydra:totalItems
      look_up: /reports/{id}
      rate_limit: 5000
    target: {table: raw.buro}
    key: id
    repair: {webhook: REPAIR_URL, message: {id: "{id}"}, rate_limit: 5000}
feeds:
  orders:
    source: {connection: SHOP_URL, table: public.orders}
    target: raw.orders
    key: id
    cursor: updated_at
""")
_DECLARATION["feeds"] |= {
    name: {
        "source": {"connection": "MAIL_URL", "from": list(SHOPS), "attachment": f"{name}*"},
        "target": f"raw.{name}",
        "columns": {"fecha": "date", "sku": "text", "cantidad": "integer"},
    }
    for name in MAILED
}
_DECLARATION["feeds"]["stock"]["key"] = ["fecha", "sku", "_from"]
_TEXT, _TIME = pa.string(), pa.timestamp("us", "UTC")
_VALUES = {"status": _TEXT, "total": pa.decimal128(38, 9), "currency": _TEXT}
_MODEL = {"id": _TEXT, "rfc": _TEXT, "issuedat": _TIME, "updatedat": _TIME, **_VALUES}
_WAREHOUSE = {
    "log": (
        "syntage.invoices",
        {"uuid": _TEXT, **_MODEL, "createdat": _TIME, "load_dts": _TIME, "webhook_uuid": _TEXT},
    ),
    "model": ("advanced_analytics.invoices", _MODEL),
    "items": ("syntage.items", {"id": _TEXT, "rfc": _TEXT}),
    "payments_copy": ("raw.payments", {"id": _TEXT, **_VALUES}),
    "reports_copy": ("raw.buro", {"id": _TEXT, **_VALUES}),
}
_PAYMENTS = {"id": "text PRIMARY KEY", "status": "text", "total": "numeric(12, 2)", "currency": "text"}
_REFUNDS = _PAYMENTS | {"created_at": "timestamptz", "updated_at": "timestamptz"}
_ORDERS = _PAYMENTS | {"updated_at": "timestamptz", "channel": "text"}
# The columns of the other tables in PostgreSQL.
_SHOP = {"payments": _PAYMENTS, "refunds": _REFUNDS, "refunds_copy": _REFUNDS | {"id": "text"}}


class FaultWorld(World):
    def __init__(self, folder, opensearch_url, postgres, layers, retention):
        """Only `layers` are declared. `retention` is as in `Data`."""
        # Outside the home, which may be lost.
        super().__init__(folder, duckdb_path=folder / "warehouse.duckdb", min_free_disk=0)
        self.given |= {"elk_retention_days": retention.days if retention else 0, "alert_min": ALERT_MIN}
        self.layers = layers
        declared = {part: {name: of[name] for name in of if name in layers} for part, of in _DECLARATION.items()}
        self.declare(yaml.safe_dump(declared))
        # `now` is the product's clock, which may be wrong.
        self.true_now = self.now
        # The true time of the latest command. No write may be dated before it, since that command did not see it.
        self.last_looked_at = NEVER
        self._data, self._written = Data(retention=retention, order_columns=dict(_ORDERS)), {}
        # By field of Data, what a system answers in place of the truth.
        self.instead = {}
        self.elk, self.webhook = Index(self, opensearch_url), Webhook(self)
        self.postgres, self.shop = postgres, postgres.another()
        self.callback(postgres.execute, f"DROP DATABASE {self.shop.name} WITH (FORCE)")
        self._shop_columns = {}
        for name, columns in (_SHOP | {"orders": _ORDERS}).items():
            self._create(name, columns)
        self.gmail = self.enter_context(start_gmail())
        self.gmail.page_size, self.gmail.units_a_minute = 20, 10**9
        self.mailrooms = {name: Mailroom(self, name) for name in MAILED if name in layers}
        self.pipeline = self.enter_context(_Pipeline(self))
        self.api = Api(self, page_size=10)
        self.api.on_message, self._one_message_at_a_time = self._fetch_report, Lock()
        self.given |= {"alert_urls": self.webhook.url, **self.pipeline.settings, **self.gmail.settings}
        self.connections = {"SHOP_URL": self.shop.url(), "MAIL_URL": self.gmail.url}

    @property
    def real(self):
        self._data.documents = self.elk.visible()
        return self._data

    @property
    def answered(self):
        return replace(self.real, **self.instead)

    @property
    def columns(self):
        """Those that the invoice layers compare."""
        return tuple(self.given["compare_columns"].split(",")) if "compare_columns" in self.given else VALUES

    def advance(self, duration):
        self.now += duration
        self.true_now += duration

    def deliver(self, *invoices, written=None, lost_in=None):
        """As the pipeline and dbt do. They may lose the invoices on the arrow that the layer `lost_in` checks."""
        if lost_in == "source":
            return
        rows = [{**invoice, "load_dts": written or self.true_now} for invoice in invoices]
        self._data.log += rows
        if lost_in != "transform":
            self._data.model |= {row["id"]: row for row in rows}
        if lost_in != "ingestion":
            self.elk.change(put=rows)

    def restore_orders(self, backup):
        """As pg_restore does, which makes the table again."""
        self._data.orders = dict(backup)
        self._create("orders", self._data.order_columns)

    def _fetch_report(self, message):
        """As the pipeline behind the webhook does."""
        with self._one_message_at_a_time:
            data = self._data
            if report := data.reports.get(message["id"]):
                data.reports_copy[:] = [*(row for row in data.reports_copy if row["id"] != report["id"]), report]
                self.sync()

    def sync(self):
        self._alter_orders()
        names = ("syntage", "syntage_items", "reports", "orders", *_WAREHOUSE, *_SHOP)
        held = {name: self.instead.get(name, getattr(self._data, name)) for name in names}
        changed = {name: copy(rows) for name, rows in held.items() if rows != self._written.get(name)}
        self._written |= changed
        rows = {name: list(all_.values()) if isinstance(all_, dict) else all_ for name, all_ in changed.items()}
        if changed.keys() & {"syntage", "syntage_items"}:
            self.syntage = _syntage(held["syntage"].values(), held["syntage_items"].values())
        if "reports" in changed:
            self.api.collections["/reports"] = [
                {**{name: row[name] for name in ("id", *VALUES)}, "total": NumberText(row["total"])}
                for row in rows["reports"]
            ]
        if names := changed.keys() & _WAREHOUSE:
            with self.warehouse_lock(), self._connect_to_the_warehouse() as connection:
                connection.begin()
                for name in names:
                    table, columns = _WAREHOUSE[name]
                    connection.register(name, pa.Table.from_pylist(rows[name], pa.schema(columns)))
                    connection.execute(f"CREATE SCHEMA IF NOT EXISTS {table.split('.')[0]}")
                    connection.execute(f"CREATE OR REPLACE TABLE {table} AS FROM temp.{name}")
                connection.commit()
        for name in changed.keys() & self._shop_columns:
            with self.shop.connect() as connection, connection.cursor() as cursor:
                cursor.execute(f"DELETE FROM {name}")
                values = [[row.get(column) for column in self._shop_columns[name]] for row in rows[name]]
                execute_values(cursor, f"INSERT INTO {name} VALUES %s", values)

    def _connect_to_the_warehouse(self):
        detach_the_file()
        return self.hand.connect()

    def _create(self, name, columns):
        listed = ", ".join(f"{column} {kind}" for column, kind in columns.items())
        self.shop.execute(f"DROP TABLE IF EXISTS {name}; CREATE TABLE {name} ({listed})")
        self._shop_columns[name] = dict(columns)
        self._written.pop(name, None)

    def _alter_orders(self):
        before, after = self._shop_columns["orders"], self._data.order_columns
        changes = [f"DROP {name}" for name in before if name not in after]
        changes += [f"ADD {name} {kind}" for name, kind in after.items() if name not in before]
        changes += [f"ALTER {name} TYPE {kind}" for name, kind in after.items() if before.get(name, kind) != kind]
        if changes:
            self.shop.execute(f"ALTER TABLE orders {', '.join(changes)}")
            self._shop_columns["orders"] = dict(after)


def _syntage(invoices, items):
    syntage = SimulatedSyntage()
    for invoice in invoices:
        syntage.add(invoice_of(invoice))
    for item in items:
        syntage.add_item(invoice_of(item))
    return syntage


class _Pipeline(PubSubServer):
    def __init__(self, world):
        super().__init__()
        self._world = world

    def receive(self, batch):
        super().receive(batch)
        syntage = self._world.real.syntage
        self._world.deliver(*(syntage[message["id"]] for message in batch if message["id"] in syntage))
        self._world.sync()
