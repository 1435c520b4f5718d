"""Times are typed and shown, and days counted, in the project's `timezone`."""

import json
from datetime import UTC, datetime

import pytest

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.times import parse_end, parse_time, show
from consistencia_assets_tests.support.world import DAY, HOUR, row
from consistencia_assets_tests.words.restaurants import EVENING, declare, open_shop


def utc(text):
    return datetime.fromisoformat(text).replace(tzinfo=UTC)


@pytest.mark.parametrize(
    ("timezone", "shown"),
    [
        ("America/Argentina/Buenos_Aires", "2026-07-23 23:30 Buenos Aires"),
        ("Asia/Kolkata", "2026-07-24 08:00 Kolkata"),
        ("UTC", "2026-07-24 02:30 UTC"),
        ("US/Eastern", "2026-07-23 22:30 US/Eastern"),
    ],
)
def test_a_time_is_shown_with_its_zone_and_reads_back_as_itself(timezone, shown):
    assert show(EVENING, timezone) == shown
    assert parse_time(shown[:16], timezone) == EVENING


@pytest.mark.parametrize("typed", ["2026-03-29 02:30", "2026-10-25 02:30"])
def test_a_time_that_the_clocks_skip_or_repeat_needs_its_offset(typed):
    with pytest.raises(BadRequest, match="The clocks change in Madrid") as refusal:
        parse_time(typed, "Europe/Madrid")
    assert parse_time(str(refusal.value).split()[-1].rstrip("."), "Europe/Madrid").date() == utc(typed).date()


def test_a_date_is_a_whole_day_where_the_clocks_change_at_midnight():
    assert parse_time("2026-09-06", "America/Santiago") == utc("2026-09-06 04:00")
    assert parse_end("2026-04-04", "America/Santiago") == utc("2026-04-05 03:59:59.999")


def test_the_clock_a_backfill_and_an_acknowledgement_are_typed_in_the_projects_zone(world):
    open_shop(world)
    current = world.cli("run", "orders", "--json", CONSISTENCIA_NOW="2026-07-23 23:30")
    assert json.loads(current.stdout)["run_at"] == EVENING.isoformat()
    backfill = json.loads(world.cli("run", "recent", "--from", "2026-07-01", "--to", "2026-07-22", "--json").stdout)
    assert backfill["window_lower"] == "2026-07-01T03:00:00+00:00"

    assert world.cli("ack", "1", "--layer", "orders", "--reason", "known", "--until", "2026-07-23").returncode == 0
    assert [one["aceptado_hasta"] for one in world.table("faltantes_aceptaciones")] == [utc("2026-07-24 03:00")]
    world.now += HOUR
    late = world.cli("ack", "2", "--layer", "orders", "--reason", "known", "--until", "2026-07-23")
    assert "Today is 2026-07-24" in late.stderr


def ages(world):
    return {(gap["dias"], gap["persistente"]) for gap in world.gaps()}


def test_a_gaps_days_are_those_of_the_projects_zone(world):
    open_shop(world).run("orders")
    # It is past midnight in Buenos Aires, and not in Mexico City.
    world.now += HOUR
    world.run("orders")
    assert ages(world) == {(2, False)}
    # And now the other way round.
    world.now += 4 * HOUR
    world.run("orders")
    assert ages(world) == {(2, False)}


@pytest.mark.slow
@pytest.mark.parametrize("is_an_upgrade", [True, False])
def test_a_gap_that_is_persistent_stays_so_in_another_zone_and_is_not_alerted_again(world, hook, is_an_upgrade):
    open_shop(world, timezone="America/Mexico_City")
    # These runs are on two dates in Mexico City, and on one in Buenos Aires.
    for hours in (1, 22):
        world.now = EVENING + hours * HOUR
        world.cli("run", "orders")
    if is_an_upgrade:
        # Release 0.2.0 stored a sighting from each run, with no date, and counted in Mexico City in any project.
        world.hand.execute("""
            INSERT INTO report.faltantes_avistamientos
            SELECT seen.* REPLACE (later.run_id AS run_id, later.run_at AS run_at)
            FROM report.faltantes_avistamientos AS seen CROSS JOIN report.faltantes_rondas AS later
        """)
        world.hand.execute("DELETE FROM report.faltantes_rondas")
        world.hand.execute(
            "UPDATE report.faltantes_avistamientos SET dia = NULL, formato = NULL, serie = NULL, ronda = NULL"
        )
    declare(world)
    assert ages(world) == {(2, True)}
    for later in (HOUR, DAY):
        world.now += later
        world.cli("run", "orders")
    assert ages(world) == {(3, True)}
    assert hook.titles == ["orders: 3 more persistent gaps, 3 in all"]


def test_the_daily_limit_of_repairs_starts_afresh_at_the_projects_midnight(world):
    world.declare("timezone: America/Argentina/Buenos_Aires")
    world.given |= {"reprocess_apply": True, "reprocess_max": 1, "persistence_days": 1}
    world.start_pipeline()
    world.now = EVENING - HOUR
    world.with_healthy_invoices().log(row("U", "A"))
    world.run()
    assert world.cli("reprocess", "--publish", "--canary-wait", "0").returncode == 0
    world.hand.execute("UPDATE report.invoices_reprocess_attempts SET automatico = TRUE")
    world.log(row("V", "A"))
    world.now = EVENING
    world.run()
    assert world.repair().due().held_back == "over_the_limit"
    world.now += HOUR
    assert world.repair().due().held_back is None
