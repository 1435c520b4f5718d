"""The main promises of a table's feed, over a source in memory, so that they are tested even without PostgreSQL."""

from dataclasses import dataclass, field

import pyarrow as pa
import pytest

from consistencia_assets.core.errors import Refused
from consistencia_assets.systems.postgres.side import PostgresTable
from consistencia_assets.systems.side import Field, StreamedSide
from consistencia_assets_tests.support.feeds import ORDERS, Fed, once_after_a_write, some

pytestmark = pytest.mark.parametrize("either_world", ["duckdb"], indirect=True)

BY_CURSOR, KEYLESS = f"{ORDERS}, cursor: version", ORDERS.replace(", key: id", "")
FIELDS = [Field("id", "integer", "bigint"), Field("status", "text", "text"), Field("version", "integer", "bigint")]


@dataclass(frozen=True, eq=False)
class Orders(StreamedSide):
    """It gives every row at each read, so the feed must apply its own cursor."""

    rows: dict = field(default_factory=dict)

    system, label = PostgresTable.system, "orders"

    def put(self, *ids, status="open", version=1):
        self.rows.update({n: {"id": n, "status": status, "version": version} for n in ids})

    def delete(self, *ids):
        for n in ids:
            del self.rows[n]

    def fields(self, systems):
        return FIELDS

    def batches(self, systems, selection, keys=None):
        columns = [[row[one.field.name] for row in self.rows.values()] for one in selection.columns]
        yield pa.record_batch(columns, schema=selection.schema.arrow)


def loaded_feed(world, declared, size):
    """A feed that has loaded the orders from 1 to `size`, and its source."""
    feed, orders = Fed(world, declared), Orders()
    feed.feed = feed.feed.with_source(orders)
    orders.put(*range(1, size + 1))
    assert feed.load().inserted == size
    return feed, orders


def test_a_load_takes_what_the_cursor_shows_and_a_proof_repairs_the_rest(world):
    feed, orders = loaded_feed(world, BY_CURSOR, 3)
    orders.put(1, 4, status="paid", version=5)
    loaded = feed.load()
    assert (loaded.inserted, loaded.updated, feed.load().updated) == (1, 1, 0)

    orders.put(2, 5, status="behind the cursor", version=2)
    orders.delete(3)
    assert feed.prove() == {"missing": 1, "different": 1, "surplus": 1}
    assert feed.live("id, status") == sorted((row["id"], row["status"]) for row in orders.rows.values())
    assert (feed.rows("id", "_deleted_at IS NOT NULL"), len(world.table("feed_mended"))) == ([(3,)], 3)


def test_a_load_that_overtakes_a_repair_is_neither_undone_nor_taken_for_a_difference(world, monkeypatch):
    feed, orders = loaded_feed(world, BY_CURSOR, 2)
    orders.put(1, status="behind the cursor", version=0)

    def overtake():
        orders.put(1, status="newer", version=9)
        feed.load()

    feed.load()
    once_after_a_write(monkeypatch, world, overtake)
    assert (feed.prove(), feed.live("status")) == ({"different": 1}, [("newer",), ("open",)])


@pytest.mark.parametrize("declared", [BY_CURSOR, KEYLESS], ids=["keyed", "keyless"])
def test_a_large_loss_waits_for_a_second_proof_and_the_loss_of_most_rows_stops_the_feed(world, declared):
    feed, orders = loaded_feed(world, declared, 500)
    orders.delete(*range(1, 101))
    assert (some(feed.run().findings.counts.kinds), len(feed.live("id"))) == ({"surplus": 100}, 500)
    feed.prove()
    assert len(feed.live("id")) == 400

    orders.delete(*range(101, 302))
    with pytest.raises(Refused, match="lacks 201 of the 400 rows"):
        feed.run()
    assert len(feed.live("id")) == 400
