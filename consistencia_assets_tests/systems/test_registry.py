"""A database needs only its own module and a line of the registry. SQLite plays the newcomer here."""

import sqlite3
import sys
from contextlib import closing, contextmanager
from dataclasses import dataclass

import pyarrow as pa
import pytest

from consistencia_assets.core import registry
from consistencia_assets.core.settings import Settings, load
from consistencia_assets.defs.assets.side_assets import side_keys
from consistencia_assets.systems.connections import connection_table
from consistencia_assets.systems.side import Field
from consistencia_assets.systems.sql.table import DescribedTable, SqlTable
from consistencia_assets_tests.support.feeds import Fed
from consistencia_assets_tests.systems.comparing import findings
from consistencia_assets_tests.systems.test_contract import LIVE


@dataclass
class Session:
    database: sqlite3.Connection

    def describe(self, table):
        columns = self.database.execute("SELECT name, lower(type) FROM pragma_table_info(?)", [table]).fetchall()
        return DescribedTable(table, columns, storage="")

    def batches(self, query):
        rows = self.database.execute(query)
        names = [column[0] for column in rows.description]
        yield from pa.Table.from_pylist([dict(zip(names, row, strict=True)) for row in rows]).to_batches()

    def database_id(self):
        return ""


class NewcomerTable(SqlTable):
    system = "newcomer"

    @classmethod
    @contextmanager
    def connect(cls, url, label, settings):
        with closing(sqlite3.connect(url.removeprefix("newcomer://"))) as database:
            yield Session(database)

    @classmethod
    def catalog(cls, connection, session):
        raise NotImplementedError

    def field_of(self, column):
        name, declared_type = column
        return Field(name, declared_type, declared_type)

    def value_of(self, column):
        return self.identifier(column[0])

    def key_conditions(self, selection, columns, keys):
        return []


@pytest.fixture
def database(world, monkeypatch):
    monkeypatch.setitem(sys.modules, "consistencia_assets.systems.newcomer", sys.modules[__name__])
    monkeypatch.setitem(registry.DATABASES, "newcomer", "newcomer:NewcomerTable")
    world.given["connections"] = {"NEW_URL": f"newcomer://{world.folder / 'new.db'}"}
    with closing(sqlite3.connect(world.folder / "new.db", isolation_level=None)) as opened:
        opened.executescript(
            "CREATE TABLE orders (id integer, name text); INSERT INTO orders VALUES (1, 'a'), (2, 'b');"
            "CREATE TABLE copy (id integer, name text); INSERT INTO copy VALUES (1, 'z')"
        )
        yield opened


def test_only_a_registered_scheme_makes_a_setting_a_connection(database, world, monkeypatch):
    monkeypatch.chdir(world.folder)
    monkeypatch.setenv("NEW_URL", "newcomer://somewhere")
    monkeypatch.setenv("CACHE_URL", "redis://somewhere")
    assert {"NEW_URL", "CACHE_URL"} & load(Settings).connections.keys() == {"NEW_URL"}


def test_a_new_database_is_compared(database, world):
    source, target = (connection_table(world.settings, "NEW_URL", name) for name in ("orders", "copy"))
    assert findings(world, source, target) == [("1", "name"), ("2", "missing")]


def test_a_new_database_is_fed_by_its_cursor_and_has_its_own_assets(database, world):
    orders = Fed(world, "source: {connection: NEW_URL, table: orders}, key: id, cursor: id", "orders")
    assert orders.load().inserted == 2
    database.execute("INSERT INTO orders VALUES (3, 'c')")
    assert (orders.load().inserted, orders.live("id, name")) == (1, [(1, "a"), (2, "b"), (3, "c")])
    assert side_keys(orders.feed, world.project)[0].path == ["newcomer", "NEW_URL", "orders"]


def test_every_registered_database_is_in_the_contract_test():
    entries = registry.DATABASES.items()
    systems = {registry.class_for({scheme: entry}, "").system for scheme, entry in entries}
    assert systems <= LIVE.keys()
