"""Cassandra needs no loader of its own."""

from datetime import UTC, datetime
from decimal import Decimal

from consistencia_assets_tests.support.cassandra import Keyspace
from consistencia_assets_tests.support.feeds import Fed, some


def test_a_table_of_cassandra_is_filtered_by_cursor_after_it_is_read(world):
    def fill(*rows):
        dated = [(*row[:2], datetime(2026, 7, row[2], tzinfo=UTC), Decimal("1.25"), 0.5) for row in rows]
        keyspace.create("leads", "id int, name text, seen timestamp, worth decimal, score float", "id", dated)

    keyspace = Keyspace(world)
    fill((1, "a", 1), (2, "b", 2), (3, "c", 3))
    leads = Fed(world, f"source: {{connection: CRM_URL, table: {keyspace.name}.leads}}, key: id, cursor: seen", "leads")
    assert leads.load().inserted == 3
    fill((1, "silent", 1), (3, "c", 3), (4, "d", 4))
    outcome = leads.run()
    assert (outcome.findings.loaded.read, some(outcome.findings.mended)) == (2, {"surplus": 1, "different": 1})
    assert leads.live("id, name, worth, score") == [
        (number, name, Decimal("1.25"), 0.5) for number, name in [(1, "silent"), (3, "c"), (4, "d")]
    ]
