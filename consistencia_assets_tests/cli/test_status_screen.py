"""What `status` prints for people."""

import json
import re
import uuid
from random import Random

import pytest
from rich.cells import cell_len

from consistencia_assets.cli.fitting import fitted_table
from consistencia_assets.tracking.runs.record import Details, RunRecord, run_insert
from consistencia_assets_tests.support.world import DAY, MINUTE, NOW, one_error, unwrapped

LONG = "settlements_of_each_restaurant_against_the_general_ledger_"
COMPARISONS = [f"{LONG}{number:02}" for number in range(50)]
FEEDS = [f"feed_{number:02}" for number in range(40)]
KEY = "0a1b2c3d-0000-4000-8000-00000000000f"
REASON = "The vendor repeats this order, as https://tickets.example.com/browse/DATA-12345?comment=99887766 says. " * 3
ERROR = "The server closed the connection while it was sending the rows of a table. " * 4


@pytest.fixture
def world(world):
    """50 comparisons and 40 feeds, each with a connection of its own. The last comparison has run, and has 2 gaps."""
    world.hand.execute(f"""
        CREATE TABLE syntage.a AS SELECT UNNEST(['{KEY}', 'lost', 'kept']) AS id;
        CREATE TABLE syntage.b AS SELECT 'kept' AS id""")
    comparison = {"source": {"table": "syntage.a"}, "target": {"table": "syntage.b"}, "key": "id"}
    feeds = {
        name: {"source": {"connection": f"{name.upper()}_URL", "table": "t"}, "target": f"raw.{name}", "key": "id"}
        for name in FEEDS
    }
    declared = {"layers": {}, "comparisons": dict.fromkeys(COMPARISONS, comparison), "feeds": feeds}
    world.declare(json.dumps({**declared, "timezone": "America/Argentina/Buenos_Aires"}))
    world.run(COMPARISONS[-1])
    return world


def record(world, *records):
    systems = world.systems()
    systems.warehouse.append(uuid.uuid4().hex, [run_insert(systems.report_dataset, records)])


def ran(layer, at=NOW - 10 * MINUTE, **ending):
    run_id = uuid.uuid4().hex
    ending = ending or {"resultado": "completo", "completo": True, "report_run_id": run_id, "answered": {"warehouse"}}
    return RunRecord(
        run_id=run_id, run_at=at, layer=layer, mode="m", actual=True, window_lower=None, window_end=None, **ending
    )


def failed(feed, error=ERROR):
    details = Details(safe_error="PostgreSQL failed.", failed_connection=f"{feed.upper()}_URL")
    return ran(feed, NOW - MINUTE, resultado="fallido", failed_system="postgresql", error=error, details=details)


def status(world):
    result = world.cli("status")
    assert max(map(len, (result.stdout + result.stderr).splitlines())) <= 100
    return result


@pytest.mark.slow
def test_what_is_unwell_comes_first_however_late_it_is_declared(world):
    stale, *well = COMPARISONS[:-1]
    record(world, ran(stale, NOW - 3 * DAY), *map(ran, [*well, *FEEDS]), failed(FEEDS[-1]))
    options = ["--layer", COMPARISONS[-1], "--by", "ana", "--reason", REASON]
    assert world.cli("ack", KEY, *options).returncode == 0
    result = status(world)
    unwell, _, rest = " ".join(result.stdout.split()).partition("Acknowledged")
    assert unwell.startswith("Of 90 layers, 3 need attention and 87 are well. 1 source is failing.")
    assert re.findall(rf"FEED_\d+_URL|feed_\d+|{LONG}\d+", unwell) == ["FEED_39_URL", "feed_39", stale, COMPARISONS[-1]]
    assert "feed_39 2026-07-24 07:04 The last proof failed." in unwell
    assert "Stale: no complete run since 2026-07-21 07:05." in unwell
    assert "2 open gaps, 1 acknowledged." in unwell
    assert all(text in rest for text in (KEY, REASON.strip(), *well, *FEEDS[:-1]))
    assert f"The last run of feed_39 failed: {ERROR.strip()}" in unwrapped(result.stderr)
    assert not re.search(r"fallido|completo|aceptado|motivo|rfc|Mexico", result.stdout + result.stderr, re.IGNORECASE)


def test_feeds_that_one_database_has_failed_share_an_error_though_each_names_its_own_table(world):
    feeds = {
        name: {"source": {"connection": "SHOP_URL", "table": name}, "target": f"raw.{name}", "key": "id"}
        for name in FEEDS[:5]
    }
    world.declare(json.dumps({"layers": {}, "feeds": feeds}))
    record(world, *(failed(name, f"Cannot connect for SHOP_URL:{name}.") for name in feeds))
    assert status(world).stderr.strip().splitlines()[:2] == [
        "The last run of feed_00 failed: Cannot connect for SHOP_URL:feed_00.",
        "So did that of feed_01, feed_02, feed_03 and feed_04, for the same reason.",
    ]


def test_every_failing_feed_and_source_has_a_row_and_their_one_error_is_given_once(world):
    record(world, *map(failed, FEEDS[1:]), failed(FEEDS[0], "The password has expired."))
    result = status(world)
    first_words = [line.split()[0] for line in result.stdout.partition("Next:")[0].splitlines() if line]
    assert {*FEEDS, *(f"postgresql:{name.upper()}_URL" for name in FEEDS)} <= set(first_words)
    assert unwrapped(result.stderr).count(ERROR.strip()) == 1
    assert "The last run of feed_00 failed: The password has expired." in result.stderr
    assert one_error(result) == "Error: The counts of 40 layers cannot be trusted now, for the reasons above."
    # A program that reads standard error still gets every reason, on one line.
    assert world.cli("status", "--json").stderr.splitlines()[-1].count("has failed. The last:") == 40


@pytest.mark.parametrize("seed", range(20))
def test_a_table_fits_and_cuts_no_word_that_a_line_can_hold(seed):
    random = Random(seed)

    def word(longest):
        return "".join(random.choices("abc-_/注", k=random.randint(1, longest)))

    rows = [
        [word(50), word(30), f"{random.randrange(10**12):,}", " ".join(word(50) for _ in range(random.randint(1, 9)))]
        for _ in range(10)
    ]
    _headings, _rule, *lines = fitted_table(["layer", "key", "gaps", "why"], rows, numeric=[2])
    assert max(map(cell_len, lines)) <= 100
    assert " ".join(lines).split() == " ".join(cell for row in rows for cell in row).split()


def test_a_key_that_no_line_can_hold_loses_no_character():
    key = "".join(map(str, range(100)))
    _headings, _rule, *lines = fitted_table(["key", "kind"], [[key, "missing"]], numeric=[])
    assert (max(map(len, lines)), "".join("".join(lines).split())) == (100, f"{key}missing")
