"""The systems of one seed. The campaign changes plain `Data`, and `sync` writes that to them."""

from copy import copy
from dataclasses import replace
from threading import Lock

import pyarrow as pa
from psycopg2.extras import execute_values

from consistencia_assets.demo.syntage import SimulatedSyntage
from consistencia_assets.systems.exact_json import NumberText
from consistencia_assets_tests.faults.index import Index
from consistencia_assets_tests.faults.oracle import RETENTION, VALUES, Data
from consistencia_assets_tests.support.api import Api
from consistencia_assets_tests.support.pipeline import PubSubServer
from consistencia_assets_tests.support.webhook import Webhook
from consistencia_assets_tests.support.world import World, invoice_of

ALERT_MIN = 3

_DECLARATION = """
layers: {ingestion: {}, source: {}, transform: {}, items: {}}
comparisons:
  payments:
    source: {connection: SHOP_URL, table: public.payments}
    target: {table: raw.payments}
    key: id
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
"""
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
_SHOP = {"payments": ("id", *VALUES), "orders": ("id", *VALUES, "updated_at")}


class FaultWorld(World):
    def __init__(self, folder, opensearch_url, postgres):
        # Outside the home, which may be lost.
        super().__init__(folder, duckdb_path=folder / "warehouse.duckdb", min_free_disk=0)
        self.given |= {"elk_retention_days": RETENTION.days, "alert_min": ALERT_MIN}
        self.declare(_DECLARATION)
        # `now` is the product's clock, which may be wrong.
        self.true_now = self.now
        self._data, self._written = Data(), {}
        # By field of Data, what a system answers in place of the truth.
        self.instead = {}
        self.elk, self.webhook = Index(self, opensearch_url), Webhook(self)
        self.postgres, self.shop = postgres, postgres.another()
        self.callback(postgres.execute, f"DROP DATABASE {self.shop.name} WITH (FORCE)")
        columns = "id text PRIMARY KEY, status text, total numeric(12, 2), currency text"
        self.shop.execute(f"CREATE TABLE payments ({columns}); CREATE TABLE orders ({columns}, updated_at timestamptz)")
        self.pipeline = self.enter_context(_Pipeline(self))
        self.api = Api(self, page_size=10)
        self.api.on_message, self._one_message_at_a_time = self._fetch_report, Lock()
        self.given |= {"alert_urls": self.webhook.url, **self.pipeline.settings}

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

    def deliver(self, *invoices, written=None, indexed=True):
        """As the pipeline and dbt do when all is well."""
        rows = [{**invoice, "load_dts": written or self.true_now} for invoice in invoices]
        self._data.log += rows
        self._data.model |= {row["id"]: row for row in rows}
        if indexed:
            self.elk.change(put=rows)

    def _fetch_report(self, message):
        """As the pipeline behind the webhook does."""
        with self._one_message_at_a_time:
            data = self._data
            if report := data.reports.get(message["id"]):
                data.reports_copy[:] = [*(row for row in data.reports_copy if row["id"] != report["id"]), report]
                self.sync()

    def sync(self):
        held = {name: self.instead.get(name, rows) for name, rows in vars(self._data).items()}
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
            with self.warehouse_lock(), self.hand.connect() as connection:
                connection.begin()
                for name in names:
                    table, columns = _WAREHOUSE[name]
                    connection.register(name, pa.Table.from_pylist(rows[name], pa.schema(columns)))
                    connection.execute(f"CREATE SCHEMA IF NOT EXISTS {table.split('.')[0]}")
                    connection.execute(f"CREATE OR REPLACE TABLE {table} AS FROM temp.{name}")
                connection.commit()
        for name in changed.keys() & _SHOP:
            with self.shop.connect() as connection, connection.cursor() as cursor:
                cursor.execute(f"DELETE FROM {name}")
                values = [[row[column] for column in _SHOP[name]] for row in rows[name]]
                execute_values(cursor, f"INSERT INTO {name} VALUES %s", values)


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
