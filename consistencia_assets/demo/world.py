"""The made-up fintech: Syntage, the pipeline that copies from it, its two sinks (the log and the index), and dbt."""

import pickle
import uuid
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import date, datetime, timedelta
from pathlib import Path
from random import Random

import duckdb
import orjson
import pyarrow as pa

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.settings import Settings, settings_from
from consistencia_assets.core.times import DEFAULT_TIMEZONE, start_of_day
from consistencia_assets.demo import syntage
from consistencia_assets.demo.cluster import SimulatedCluster
from consistencia_assets.demo.saved_cluster import SavedCluster
from consistencia_assets.demo.syntage import Invoice, SimulatedSyntage
from consistencia_assets.project.project import Project
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.elasticsearch.cluster import Cluster
from consistencia_assets.systems.syntage.api import SyntageApi
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse

# The first day of the demo's week, and the time on its last day at which the demo's clock stops.
FIRST_DAY = date(2026, 7, 22)
END = start_of_day(FIRST_DAY + timedelta(days=6), DEFAULT_TIMEZONE) + timedelta(hours=9)

# The share of a batch of repair messages that the pipeline drops, as the real one did. A small batch loses none.
_DROPPED = 0.015

_TABLES = """
CREATE SCHEMA syntage;
CREATE SCHEMA advanced_analytics;
CREATE TABLE syntage.invoices (
    uuid VARCHAR, id VARCHAR, rfc VARCHAR, issuedat TIMESTAMPTZ, createdat TIMESTAMPTZ, updatedat TIMESTAMPTZ,
    load_dts TIMESTAMPTZ, status VARCHAR, total DECIMAL(38, 9), currency VARCHAR
);
CREATE TABLE syntage.items (id VARCHAR, rfc VARCHAR);
"""
# What dbt builds: the latest row in the log for each id. The ids in the parameter are left out.
_MODEL = """
CREATE OR REPLACE TABLE advanced_analytics.invoices AS
SELECT id, uuid, rfc, issuedat, updatedat, status, total, currency
FROM syntage.invoices
WHERE NOT list_contains(?::VARCHAR[], id)
QUALIFY row_number() OVER (PARTITION BY id ORDER BY load_dts DESC) = 1
"""


class DemoWorld:
    """The fintech's systems at `now`. Syntage and the index are in memory, and the warehouse is a file in `home`."""

    def __init__(self, home: Path, now: datetime) -> None:
        self.home = home
        self.now = now
        self.random = Random(2026)
        self.syntage = SimulatedSyntage()
        self.cluster = SimulatedCluster()
        self.cluster.create_index("invoices")
        with self._warehouse() as db:
            db.execute(_TABLES)

    def settings(self) -> Settings:
        return demo_settings(self.home, self.now)

    def connect(self, settings: Settings) -> Systems:
        """The product's real clients, connected to the simulated systems."""
        elk = Cluster(settings, self.cluster.node_class())
        api = SyntageApi(settings, self.syntage.transport())
        return Systems(
            settings,
            DuckDBWarehouse(settings),
            lambda _: elk,
            lambda _: api,
            lambda _settings, _name: _RepairPipeline(self),
        )

    def made_up_id(self) -> str:
        return str(uuid.UUID(int=self.random.getrandbits(128), version=4))

    def issue(self, rfcs: Sequence[str], created: datetime, spread: timedelta, between_clients: float) -> list[Invoice]:
        """Adds an invoice to Syntage for each RFC in the list, and returns them. Neither sink has them yet.

        Each was issued up to `spread` before Syntage extracts it at `created`. About the share `between_clients` of
        them get a twin with the same uuid under another client in the same index, where the two collide.
        """
        invoices = []
        for rfc in rfcs:
            issued = (created - self.random.random() * spread).replace(microsecond=0)
            invoice = Invoice(self.made_up_id(), self.made_up_id().upper(), rfc, issued, created, created)
            # The id's first digits serve as a random amount. One invoice in 12 is in dollars. VIGENTE means in force.
            cents = int(invoice.id[:6], 16)
            invoice = invoice._replace(status="VIGENTE", total=cents / 100, currency="MXN" if cents % 12 else "USD")
            invoices.append(invoice)
            other = self.random.choice(rfcs)
            shares_index = other != rfc and self._index_of(other) == self._index_of(rfc)
            if shares_index and self.random.random() < between_clients:
                invoices.append(invoice._replace(id=self.made_up_id(), rfc=other))
        for invoice in invoices:
            self.syntage.add(invoice)
        return invoices

    def write_log(self, invoices: Sequence[Invoice], at: datetime | None = None) -> None:
        """Appends the invoices to the log, as written at the time `at` or, by default, when Syntage created each.

        As in the real log, over a quarter of them come as several events: 7% as two, and 21% as three.
        """
        rows = [
            {**invoice._asdict(), "load_dts": (at or invoice.createdat) + timedelta(seconds=event)}
            for invoice in invoices
            for event in range(self.random.choices((1, 2, 3), (72, 7, 21))[0])
        ]
        self._insert("syntage.invoices", rows)

    def write_index(self, invoices: Sequence[Invoice], into: str | None = None) -> None:
        """Writes the invoices to the index `into` or, by default, to the index of each one's RFC."""
        for invoice in invoices:
            source = orjson.loads(orjson.dumps(invoice._asdict()))
            self.cluster.write(into or self._index_of(invoice.rfc), source["uuid"], invoice.rfc.lower(), source)

    def write_items(self, items: Sequence[Invoice]) -> None:
        self._insert("syntage.items", [{"id": item.id, "rfc": item.rfc} for item in items])

    def build_model(self, without: Sequence[Invoice] = ()) -> None:
        """Does what dbt does, but leaves out the invoices in `without`."""
        with self._warehouse() as db:
            db.execute(_MODEL, [[invoice.id for invoice in without]])

    def save(self) -> None:
        """Saves the world for the UI's runs and for commands, which are other processes."""
        (self.home / "world.pickle").write_bytes(pickle.dumps(self))

    @staticmethod
    def load(home: Path) -> "DemoWorld":
        """The world as it was saved, with every repair that has been made since."""
        if not (path := home / "world.pickle").exists():
            raise Refused(f"The demo in {home} has not come to its end. Wait for it, or run `consistencia demo` again.")
        world: DemoWorld = pickle.loads(path.read_bytes())
        world.home, world.cluster = home, SavedCluster(world.cluster, home / "index-changes.jsonl")
        return world

    def _index_of(self, rfc: str) -> str:
        """The RFC's dedicated index if it has one, and otherwise the shared index."""
        own = f"invoices-{rfc.lower()}"
        return own if own in self.cluster.indices else "invoices"

    def _insert(self, table: str, rows: list[dict[str, object]]) -> None:
        if rows:
            with self._warehouse() as db:
                db.register("given", pa.Table.from_pylist(rows)).execute(f"INSERT INTO {table} BY NAME FROM given")

    @contextmanager
    def _warehouse(self) -> Iterator[duckdb.DuckDBPyConnection]:
        with duckdb.connect(self.home / "warehouse.duckdb") as db:
            yield db


class _SavedWorldProject(Project):
    """The invoice layers, over the world that the demo saved."""

    def connect(self, settings: Settings, bigquery_client: object = None) -> Systems:
        return DemoWorld.load(settings.consistencia_home).connect(settings)


def week_configuration(home: Path) -> tuple[Settings, Project]:
    """The settings and the project with which the UI and the commands go on from the end of the week."""
    return demo_settings(home, END), _SavedWorldProject()


def demo_settings(home: Path, now: datetime) -> Settings:
    """The demo's settings, which ignore the environment. No connection is ever made to these hosts."""
    return settings_from(
        consistencia_home=home,
        consistencia_now=now,
        first_partition=FIRST_DAY,
        elk_host="http://index.invalid",
        syntage_url=syntage.URL,
        syntage_api_key=syntage.KEY,
        syntage_rate_limit=10_000,
        min_free_disk=10**8,
    )


class _RepairPipeline:
    """The topic and the pipeline behind it, which fetches each invoice and writes both sinks."""

    def __init__(self, world: DemoWorld) -> None:
        self._world = world

    def require_subscription(self) -> str | None:
        """The simulated topic always has its subscription, so there is nothing to refuse or to warn of."""
        return None

    def publish(self, messages: Sequence[bytes]) -> list[SystemFault | None]:
        """Delivers most of the invoices at once, and reports no failure for any message, not even for one it drops."""
        world = self._world
        # The messages come in no set order, and each demo should drop the same ones.
        invoices = [world.syntage.by_id[name] for name in sorted(orjson.loads(message)["id"] for message in messages)]
        fetched = world.random.sample(invoices, len(invoices) - int(_DROPPED * len(invoices)))
        world.write_log(fetched, world.now)
        world.write_index(fetched)
        return [None] * len(messages)

    def close(self) -> None:
        """It holds nothing open."""
