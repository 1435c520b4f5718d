"""Neither a wrong clock nor an acknowledgement hides a loss from the alerts, or repeats one."""

from datetime import UTC, datetime

import pytest

from consistencia_assets_tests.faults.commands import machine_clock_at
from consistencia_assets_tests.support.servers import Reply
from consistencia_assets_tests.support.world import DAY, MINUTE, row

ONE_MORE = "ingestion: 1 more persistent gap, {} in all"


@pytest.fixture
def world(world, hook):
    world.given["alert_min"] = 3
    return world.with_healthy_invoices()


def run(world, clock_error=0 * DAY):
    world.now += MINUTE
    with machine_clock_at(datetime.now(UTC) + clock_error):
        world.cli("run", "ingestion", CONSISTENCIA_NOW=(world.now + clock_error).isoformat())


@pytest.mark.slow
def test_runs_after_a_clock_that_was_ahead_are_still_news(world, hook):
    world.log(*(row(uuid, "A") for uuid in "ABC"))
    run(world)
    world.index(*(row(uuid, "A") for uuid in "ABC"))
    run(world, 30 * DAY)
    world.log(*(row(uuid, "A") for uuid in "DEFG"))
    run(world)
    world.elk_fault = lambda request, reply: Reply.of({}, 403)
    run(world)
    world.elk_fault = lambda request, reply: reply
    run(world)
    assert [title.removeprefix("ingestion").lstrip(": ") for title in hook.titles] == [
        "3 new gaps, 3 open",
        "the gaps that were reported are closed",
        "4 new gaps, 4 open",
        "failed",
        "runs again",
    ]


def test_a_first_run_under_such_a_clock_silences_no_later_one(world, hook):
    run(world, 400 * DAY)
    world.log(*(row(uuid, "A") for uuid in "ABC"))
    run(world)
    assert hook.titles[0] == "ingestion failed"
    assert "3 new gaps, 3 open" in hook.bodies[1]


@pytest.mark.slow
def test_a_gap_that_such_a_clock_made_persistent_is_told_once_and_hides_no_other(world, hook):
    world.log(row("U", "A"))
    run(world)
    run(world, 30 * DAY)
    world.log(row("V", "A"))
    run(world)
    world.now += DAY
    run(world)
    assert hook.titles == [ONE_MORE.format(1), ONE_MORE.format(2)]


@pytest.mark.slow
def test_a_gap_that_is_acknowledged_just_before_its_second_day_s_run_is_no_news(world, hook):
    world.log(row("OLD", "A"))
    run(world)
    world.now += DAY
    world.log(row("NEW", "A"))
    run(world)
    world.now += DAY
    for _ in ("acknowledged", "and renewed"):
        assert world.cli("ack", "new", "--reason", "Known").returncode == 0
        run(world)
    assert hook.titles == [ONE_MORE.format(1)]
    world.cli("ack", "new", "--undo")
    run(world)
    assert hook.titles == [ONE_MORE.format(1), ONE_MORE.format(2)]
