"""However a load is cut short or overtaken, the copy is whole, and the next run ends equal."""

import itertools
import random
import shutil
import signal
import subprocess
import sys
from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.systems.postgres.side import PostgresTable
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets.warehouse.interface import Query
from consistencia_assets_tests.support.errors import raises_in_full
from consistencia_assets_tests.support.feeds import ORDERS, Fed
from consistencia_assets_tests.support.world import MINUTE, World


@pytest.mark.parametrize("is_first", [True, False])
def test_a_load_that_is_overtaken_from_another_home_repeats_no_key(world, orders, shop, monkeypatch, is_first):
    if not is_first:
        orders.load()
    shop.execute("INSERT INTO orders VALUES (4, 'open', '2026-07-04Z')")
    warehouse, overtaken = type(world.systems().warehouse), []
    write = warehouse.write

    def late(*arguments):
        if not overtaken:
            overtaken.append(True)
            shop.execute("UPDATE orders SET status = 'paid' WHERE id = 4")
            elsewhere = {"consistencia_home": world.folder / "other"}
            if not world.settings.gcp_project_id:
                elsewhere["duckdb_path"] = world.hand.path
            with monkeypatch.context() as patch:
                patch.setattr(world, "given", world.given | elsewhere)
                assert orders.load().inserted
        write(*arguments)

    monkeypatch.setattr(warehouse, "write", late)
    assert orders.load().inserted == 0
    assert orders.rows("id, status") == [(1, "open"), (2, "open"), (3, "open"), (4, "paid")]


def test_a_write_that_fails_at_its_end_leaves_the_rows_and_the_position(orders, shop, monkeypatch):
    orders.load()
    before, warehouse = orders.rows(), type(orders.world.systems().warehouse)
    write = warehouse.write
    shop.execute("INSERT INTO orders VALUES (4, 'open', '2026-07-04Z'), (5, 'open', '2026-07-05Z')")

    def failing(self, change):
        write(self, replace(change, statements=[*change.statements, Query("fail", "SELECT ERROR('made up')")]))

    with monkeypatch.context() as patch:
        patch.setattr(warehouse, "write", failing)
        with raises_in_full(SystemFault, match=r"Invalid Input|made up"):
            orders.load()
    assert orders.rows() == before
    assert orders.load().inserted == 2


@pytest.mark.parametrize("loss", ["DROP TABLE TARGET", "DELETE FROM TARGET WHERE id > 1", "DROP TABLE POSITION"])
def test_a_load_makes_up_for_a_lost_table(orders, loss):
    orders.load()
    before = orders.rows()
    orders.execute(loss.replace("POSITION", f"{orders.dataset}._consistencia_orders"))
    assert orders.load().read == 3
    assert orders.rows() == before


KILLED_IN_A_TRANSACTION = """
import os, signal, sys
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets.core.settings import settings_from
from consistencia_assets.project.feeds import FeedSpec, feed_of
from consistencia_assets.project.project import Project

def execute(warehouse, connection, statement, plain=DuckDBWarehouse._execute):
    plain(warehouse, connection, statement)
    if getattr(statement, "text", "").startswith(("DELETE", "INSERT")):
        os.kill(os.getpid(), signal.SIGKILL)
    return connection

DuckDBWarehouse._execute = execute
settings = settings_from(consistencia_home=sys.argv[1], connections={"SHOP_URL": os.environ["SHOP_URL"]})
spec = FeedSpec(source={"connection": "SHOP_URL", "table": "public.orders"}, target=sys.argv[2], key="id")
feed_of("orders", spec, "UTC", settings).load(Project().connect(settings))
"""


@pytest.mark.parametrize("either_world", ["duckdb"], indirect=True)
def test_a_process_that_is_killed_before_its_commit_leaves_no_table_column_or_row(world, orders, shop):
    command = [sys.executable, "-c", KILLED_IN_A_TRANSACTION, world.settings.consistencia_home, orders.target]
    assert subprocess.run(command, cwd=world.folder).returncode == -signal.SIGKILL
    assert orders.types() is None
    orders.load()
    before = orders.rows()
    shop.execute("ALTER TABLE orders ADD note text DEFAULT 'new'")
    assert subprocess.run(command, cwd=world.folder).returncode == -signal.SIGKILL
    assert orders.rows() == before
    assert orders.prove() == {}


class Killed(BaseException):
    pass


class History:
    """A source that changes at random, and a feed that is killed at random."""

    def __init__(self, seed, world, shop):
        self.chance, self.world, self.shop = random.Random(seed), world, shop
        self.ids, self.columns = itertools.count(31), ["id", "amount"]
        self.steps_to_live, self.is_busy, self.kills = None, False, 0
        shop.execute("""
            DROP TABLE IF EXISTS orders;
            CREATE TABLE orders AS
            SELECT n AS id, n::numeric(9, 2) AS amount, TIMESTAMP '2026-07-01' AS at FROM generate_series(1, 30) AS n
        """)
        self.orders = Fed(world, ORDERS + self.chance.choice(["", ", cursor: id", ", cursor: at", ", cursor: at"]))

    def change(self):
        pick, new = self.chance.randint, next(self.ids)
        at = self.chance.choice(
            [f"TIMESTAMP '2026-07-01' + INTERVAL '{pick(0, new)} minutes'"] * 4 + ["NULL", "'infinity'"]
        )
        old = pick(2, new)
        self.shop.execute(
            self.chance.choice(
                [
                    f"INSERT INTO orders (id, amount, at) VALUES ({new}, 1, {at})",
                    f"DELETE FROM orders WHERE id = {old}; INSERT INTO orders (id, amount, at) VALUES ({old}, 2, {at})",
                    f"UPDATE orders SET amount = amount + 0.01, at = {at} WHERE id % 5 = {pick(0, 4)}",
                    f"UPDATE orders SET amount = amount + 0.01 WHERE id % 5 = {pick(0, 4)}",
                    f"DELETE FROM orders WHERE id = {old}",
                ]
            )
        )

    def upset(self):
        match self.chance.randrange(8):
            case 0:
                self.columns.append(f"extra{len(self.columns)}")
                self.shop.execute(f"ALTER TABLE orders ADD {self.columns[-1]} int DEFAULT 7")
            case 1 if self.orders.types():
                self.orders.execute("DROP TABLE TARGET")
            case 2:
                shutil.rmtree(self.world.settings.consistencia_home, ignore_errors=True)

    def step(self):
        """Before each query of the warehouse, those within a transaction too."""
        if self.steps_to_live is not None:
            self.steps_to_live -= 1
            if self.steps_to_live < 0:
                raise Killed

    def killed(self, work, most_steps):
        self.steps_to_live = self.chance.randrange(most_steps)
        try:
            work()
        except Killed:
            self.kills += 1
        self.steps_to_live = None

    def copy(self):
        return self.orders.types() and self.orders.rows()

    def live(self):
        for _ in range(3):
            self.world.now += MINUTE
            self.upset()
            for _ in range(self.chance.randrange(6)):
                self.change()
            before, file = self.copy(), self.world.hand.path
            stored = file.read_bytes()
            self.orders.load()
            whole = self.copy()
            file.write_bytes(stored)
            self.killed(self.orders.load, 14)
            assert self.copy() in (before, whole)
            self.orders.load()
            self.is_busy = True
            self.killed(self.orders.prove, 80)
            self.is_busy = False
        self.orders.prove()
        columns = ", ".join(self.columns)
        assert self.orders.live(columns) == self.shop.execute(f"SELECT {columns} FROM orders ORDER BY id")
        assert len(self.orders.rows()) == len(set(self.orders.rows("id")))


@pytest.mark.parametrize("examples", [2, pytest.param(25, marks=pytest.mark.slow)])
def test_any_history_of_changes_and_kills_ends_with_an_equal_copy(tmp_path, postgres_server, examples):
    shop, folders = postgres_server.another(), (tmp_path / str(n) for n in itertools.count())
    kills = []

    @settings(max_examples=examples)
    @given(st.integers(0, 2**32))
    def check(seed):
        with World(next(folders), connections={"SHOP_URL": shop.url()}) as world, pytest.MonkeyPatch.context() as patch:
            world.given |= {"duckdb_path": world.hand.path, "consistencia_home": world.folder / "lost"}
            history, spell, read = History(seed, world, shop), DuckDBWarehouse._sql, PostgresTable.batches

            def batches(*arguments, **options):
                if history.is_busy:
                    history.change()
                return read(*arguments, **options)

            patch.setattr(DuckDBWarehouse, "_sql", lambda *arguments: history.step() or spell(*arguments))
            patch.setattr(PostgresTable, "batches", batches)
            history.live()
            kills.append(history.kills)

    check()
    assert sum(kills) >= examples
