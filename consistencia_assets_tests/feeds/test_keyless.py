"""A feed with no key."""

import json

import pytest

from consistencia_assets.core.errors import Refused
from consistencia_assets_tests.support.feeds import Fed, once_after_a_write, some

EVENTS = "source: {connection: SHOP_URL, table: events}"
FILL = "INSERT INTO events SELECT n, 'a' FROM generate_series(%s, %s) AS n"


@pytest.fixture
def events(world, shop):
    """A copy of 1,000 rows."""
    shop.execute("CREATE TABLE events (n int, what text)")
    shop.execute(FILL, (1, 1000))
    fed = Fed(world, EVENTS, "events")
    fed.load()
    return fed


def version(fed):
    return fed.execute(f"SELECT MAX(version) AS version FROM {fed.dataset}._consistencia_events")[0]["version"]


def size(fed):
    return fed.rows("COUNT(*) AS n")[0][0]


def test_a_report_says_that_it_cannot_count_what_a_proof_mended(world, shop):
    shop.execute("CREATE TABLE events AS SELECT 1 AS n")
    world.declare(f"{{layers: {{}}, feeds: {{events: {{{EVENTS}, target: raw.events}}}}}}")
    assert world.cli("run", "events").returncode == 0
    report = " ".join(world.cli("investigate", "--since", "2026-07-01").stdout.split())
    assert "The feed events has no key, so any rows that its proofs mended are not counted here." in report


def test_equal_rows_count_each_and_the_copy_is_written_only_when_they_change(world, shop):
    shop.execute("""
        CREATE TABLE events (ratio float8, what text, amount numeric, day date, raw bytea, detail jsonb, at timestamp);
        INSERT INTO events SELECT 0.1, what, 1.50, '2026-07-01', 'x', '{"a": 1}', '2026-07-01 10:00:00.5'
        FROM unnest(ARRAY['a', 'a', '', NULL]) AS what
    """)
    fed = Fed(world, EVENTS, "events")
    assert (fed.load().inserted, written := version(fed)) == (4, 1)
    assert (fed.load().inserted, version(fed)) == (0, written)
    shop.execute("UPDATE events SET what = 'a' WHERE what = ''")
    found = fed.run(dry_run=True).findings.counts
    assert (some(found.kinds), found.extent) == ({"missing": 1, "surplus": 1}, "in all 7 columns")
    loaded = fed.run().findings.loaded
    assert (loaded.inserted, loaded.removed, fed.live("COALESCE(what, '-')")) == (1, 1, [("-",), *[("a",)] * 3])


def test_a_proof_mends_a_copy_that_someone_changed(events):
    events.execute("UPDATE TARGET SET n = 2 WHERE n = 1")
    assert (events.prove(), events.rows("n", "n < 3")) == ({"missing": 1, "surplus": 1}, [(1,), (2,)])
    assert events.prove() == {}


def test_an_update_of_every_row_needs_no_help_and_columns_follow_the_source(events, shop):
    shop.execute("UPDATE events SET n = -n, what = 'b'")
    assert (events.load().removed, events.rows("DISTINCT what")) == (1000, [("b",)])
    shop.execute("ALTER TABLE events ADD COLUMN tip int DEFAULT 7")
    assert (events.prove(), events.rows("DISTINCT tip")) == ({}, [(7,)])
    ignoring = Fed(events.world, f"{EVENTS}, ignore: what", "events")
    assert (ignoring.prove(), events.rows("DISTINCT what")) == ({}, [(None,)])
    assert [text.split(". ")[0] for text in events.news()] == ["its columns have changed"] * 2


@pytest.mark.parametrize("left", [0, 400])
def test_a_source_that_lost_most_rows_is_refused_until_that_is_accepted(events, shop, left):
    shop.execute(f"DELETE FROM events WHERE n > {left}")
    with pytest.raises(Refused, match="--accept-deletions"):
        events.load()
    assert size(events) == 1000
    assert (events.prove(accept_deletions=True), events.load().rows, size(events)) == ({}, left, left)


def test_a_source_that_shrank_replaces_the_copy_only_when_two_proofs_agree(events, shop):
    shop.execute("DELETE FROM events WHERE n > 920")
    assert events.load().removed == 80
    shop.execute("DELETE FROM events WHERE n > 850")
    assert events.load().held == 150
    shop.execute("DELETE FROM events WHERE n > 600")
    assert (events.run().findings.counts.kinds["surplus"], size(events)) == (320, 920)
    shop.execute(FILL, (601, 700))
    assert (events.run().open_gaps, events.load().held, size(events)) == (220, 300, 920)
    shop.execute(FILL, (2001, 2050))
    assert (events.run().open_gaps, size(events), len(events.news())) == (0, 750, 1)


def test_another_table_is_refused_and_a_reload_of_the_same_rows_is_not(events, shop):
    shop.execute("TRUNCATE events; CREATE TABLE other AS SELECT n, 'test' AS what FROM generate_series(1, 2000) AS n")
    shop.execute(FILL, (1, 1001))
    assert events.load().inserted == 1
    other = Fed(events.world, EVENTS.replace("events", "other"), "events")
    with pytest.raises(Refused, match="--accept-source"):
        other.load()
    assert (size(events), other.prove(accept_source=True), size(events)) == (1001, {}, 2000)


def test_a_value_that_does_not_fit_makes_only_its_row_a_gap(world, shop):
    shop.execute("CREATE TABLE events (amount numeric); INSERT INTO events VALUES (NULL), (1)")
    fed = Fed(world, EVENTS, "events")
    fed.load()
    shop.execute("UPDATE events SET amount = 'NaN' WHERE amount IS NULL; INSERT INTO events VALUES (2)")
    assert (some(fed.run().findings.counts.kinds), fed.rows("amount")) == ({"missing": 1}, [(1,), (2,)])


def test_a_proof_that_another_load_overtakes_starts_again(events, shop, monkeypatch):
    def overtake():
        shop.execute(FILL, (0, 0))
        events.load()

    shop.execute(FILL, (-1, -1))
    once_after_a_write(monkeypatch, events.world, overtake)
    assert (events.prove(), size(events)) == ({}, 1002)


def test_a_feed_can_gain_a_key_and_cannot_lose_it(world, shop):
    shop.execute("CREATE TABLE events AS SELECT n, 'a' AS what FROM unnest(ARRAY[1, 1, 2, 3, NULL]) AS n")
    without, keyed = Fed(world, EVENTS, "events"), Fed(world, f"{EVENTS}, key: n", "events")
    without.load()
    shop.execute("DELETE FROM events WHERE n IS DISTINCT FROM 2; INSERT INTO events VALUES (1, 'b')")
    assert keyed.load().rows == 3
    assert (keyed.prove(), keyed.live("n, what")) == ({"surplus": 1}, [(1, "b"), (2, "a")])
    with pytest.raises(Refused, match="`key` has changed"):
        without.load()


@pytest.mark.slow
def test_the_commands_take_a_feed_with_no_key(world, shop):
    shop.execute("CREATE TABLE events AS SELECT n, 'a' AS what FROM generate_series(0, 300) AS n")
    target = Fed(world, EVENTS, "events").target
    world.declare(f"layers: {{}}\nfeeds: {{events: {{{EVENTS}, target: {target}, checks: {{positive: n > 0}}}}}}")
    assert "2 of their 2 columns" in world.cli("doctor").stdout
    assert json.loads(world.cli("run", "events", "--json").stdout)["columns"] == ["n", "what"]
    assert "fails for 1 row" in world.cli("investigate").stdout
    shop.execute("DELETE FROM events WHERE n > 200")
    held = world.cli("run", "events", "--load-only")
    assert (held.returncode, "has shrunk by 100 rows" in held.stdout) == (1, True)
    assert world.cli("run", "events").returncode == 1
    shop.execute(FILL, (201, 300))
    assert world.cli("verify").returncode == 0
