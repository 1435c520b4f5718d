"""Whatever happens to a source and to a declaration, a feed invents no row, and tells of each large change once."""

import itertools
import random

import pytest

from consistencia_assets.core.errors import Refused
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets_tests.support.feeds import ORDERS, Fed
from consistencia_assets_tests.support.world import HOUR, World

LARGE = 100


class History:
    """Each event changes something, and returns how many alerts someone on call should get for it."""

    def __init__(self, seed, world, server):
        self.chance, self.world, self.server, self.shop = random.Random(seed), world, server, server.another()
        self.numbers, self.texts, self.ignored, self.digits = itertools.count(1000), ["name", "email"], [], 10
        self.cursor, self.deletes = self.chance.choice(["cursor: at, ", "cursor: at, ", ""]), "mark"
        # Every version that a row of the source has ever had, by its id.
        self.versions = {}
        world.given |= {"connections": {"SHOP_URL": self.shop.url()}, "alert_min": LARGE}
        self.shop.execute(
            "CREATE TABLE orders (id int PRIMARY KEY, at int, total numeric(10, 2), name text, email text)"
        )
        self.insert(range(1, 401))
        self.feed.prove()

    @property
    def feed(self):
        declared = f"{ORDERS}, {self.cursor}deletes: {self.deletes}, ignore: [{', '.join(self.ignored)}]"
        return Fed(self.world, declared)

    def source(self):
        columns = ["id", "at", "total", *self.texts]
        rows = self.shop.execute(f"SELECT {', '.join(columns)} FROM orders ORDER BY id")
        return [dict(zip(columns, row, strict=True)) for row in rows]

    def change(self, sql):
        self.shop.execute(sql)
        for row in self.source():
            self.versions.setdefault(row["id"], []).append(row)

    def insert(self, ids):
        at = next(self.numbers)
        values = ", ".join(f"'{name} {at} ' || id" for name in self.texts)
        into = f"INSERT INTO orders (id, at, total, {', '.join(self.texts)})"
        self.change(f"{into} SELECT id, {at} * 1000 + id % 1000, 1, {values} FROM unnest(ARRAY{list(ids)}) AS id")

    def everyday(self):
        some = self.chance.sample([row["id"] for row in self.source()], 5)
        rewritten = ", ".join(f"{name} = '{name} {next(self.numbers)}'" for name in self.texts)
        self.change(f"UPDATE orders SET {rewritten}, at = {next(self.numbers)} * 1000 WHERE id = {some[0]}")
        self.change(f"UPDATE orders SET {rewritten} WHERE id = {some[1]}")
        self.change(f"DELETE FROM orders WHERE id IN ({some[2]}, {some[3]})")
        self.insert([some[3], next(self.numbers)])
        return 0

    def update_every_row_in_silence(self):
        self.change("UPDATE orders SET total = total + 1")
        return 1 if self.cursor else 0

    def add_a_column(self):
        self.texts.append(f"extra{next(self.numbers)}")
        self.change(f"ALTER TABLE orders ADD {self.texts[-1]} text DEFAULT 'default'")
        return 1

    def drop_a_column(self):
        copied = [name for name in self.texts if name not in self.ignored]
        if len(copied) < 2:
            return self.add_a_column()
        self.texts.remove(dropped := self.chance.choice(copied))
        self.change(f"ALTER TABLE orders DROP {dropped}")
        return 1

    def rename_a_column(self):
        old, new = next(name for name in self.texts if name not in self.ignored), f"title{next(self.numbers)}"
        self.texts[self.texts.index(old)] = new
        self.change(f"ALTER TABLE orders RENAME {old} TO {new}")
        return 1

    def widen_a_column(self):
        self.digits += 2
        self.change(f"ALTER TABLE orders ALTER total TYPE numeric({self.digits}, 2)")
        self.change(f"UPDATE orders SET total = {10 ** (self.digits - 3)} WHERE id = (SELECT MIN(id) FROM orders)")
        return 1

    def change_what_is_ignored(self):
        if len(self.texts) < 2 and not self.ignored:
            return self.add_a_column()
        self.ignored = [] if self.ignored else [self.chance.choice(self.texts)]
        return 1

    def change_what_becomes_of_deleted_rows(self):
        self.deletes = "erase" if self.deletes == "mark" else "mark"
        return 0

    def restore_an_earlier_dump(self):
        self.shop.execute("CREATE TABLE dump AS TABLE orders")
        self.insert([next(self.numbers) for _ in range(LARGE + 20)])
        self.feed.load()
        self.change("DROP TABLE orders; ALTER TABLE dump RENAME TO orders")
        return 1

    def prove_during_a_reload(self):
        before = self.live()
        self.shop.execute("CREATE TABLE dump AS TABLE orders; TRUNCATE orders")
        self.shop.execute("INSERT INTO orders SELECT * FROM dump WHERE id % 5 < 3")
        assert (self.feed.run().needs_attention, self.live()) == (True, before)
        self.shop.execute("INSERT INTO orders SELECT * FROM dump WHERE id % 5 >= 3; DROP TABLE dump")
        return 1

    def point_at_a_test_database_for_a_while(self):
        other, before, right = self.server.another(), self.live(), self.world.given["connections"]
        values = ", ".join(f"'test' AS {name}" for name in self.texts)
        other.execute(f"""
            CREATE TABLE orders AS SELECT id, 2000000000 AS at, 0::numeric({self.digits}, 2) AS total, {values}
            FROM generate_series(1, {self.chance.choice([3, 300, 600])}) AS id
        """)
        self.world.given["connections"] = {"SHOP_URL": other.url()}
        with pytest.raises(Refused):
            self.feed.run()
        assert self.live() == before
        self.world.given["connections"] = right
        return 0

    def live(self):
        rows = self.feed.execute("SELECT * FROM TARGET WHERE _deleted_at IS NULL ORDER BY id")
        return [{name: value for name, value in row.items() if value is not None and name[0] != "_"} for row in rows]

    def require_that_each_live_row_once_existed(self):
        for row in self.live():
            assert any(row.items() <= version.items() for version in self.versions[row["id"]]), row

    def go_through(self, event):
        alerts = event(self) + self.everyday()
        for step in (self.feed.load, self.feed.run, self.feed.run):
            self.world.now += HOUR
            outcome = step()
            self.require_that_each_live_row_once_existed()
        assert (len(self.feed.news()), outcome.needs_attention) == (alerts, False), event.__name__
        copied = [{name: row[name] for name in row if name not in self.ignored} for row in self.source()]
        assert [{name: row[name] for name in copied[0]} for row in self.live()] == copied
        for name in self.ignored:
            assert self.feed.rows("id", f"{name} IS NOT NULL") == []
        assert self.deletes == "mark" or len(self.feed.rows("id")) == len(copied)


EVENTS = [
    History.update_every_row_in_silence,
    History.add_a_column,
    History.drop_a_column,
    History.rename_a_column,
    History.widen_a_column,
    History.change_what_is_ignored,
    History.change_what_becomes_of_deleted_rows,
    History.restore_an_earlier_dump,
    History.prove_during_a_reload,
    History.point_at_a_test_database_for_a_while,
]


@pytest.mark.parametrize("seed", [1, *(pytest.param(seed, marks=pytest.mark.slow) for seed in range(2, 8))])
def test_every_live_row_once_existed_and_each_large_change_is_told_once(tmp_path, postgres_server, monkeypatch, seed):
    # Every other history has a copy with buckets, as on BigQuery.
    monkeypatch.setattr(DuckDBWarehouse, "bills_by_partition", bool(seed % 2))
    with World(tmp_path) as world:
        history = History(seed, world, postgres_server)
        for event in history.chance.sample(EVENTS, len(EVENTS)) + history.chance.choices(EVENTS, k=seed - 1):
            history.go_through(event)
