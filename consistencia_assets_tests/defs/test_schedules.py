"""The user's own layers and times."""

import json
from datetime import UTC, date, datetime
from zoneinfo import ZoneInfo

import dagster as dg
import pytest

from consistencia_assets.core.errors import BadRequest, Refused
from consistencia_assets.core.run import Request
from consistencia_assets_tests.support.world import HOUR, MINUTE, NOW, one_error, row


def reading(world, layer="ingestion", **request):
    return world.project.named(layer).open_run("", Request(**request), world.settings)


def test_an_hourly_schedule_judges_up_to_a_settle_buffer_before_each_tick(world):
    world.with_healthy_invoices().declare("layers: {ingestion: {schedule: '0 * * * *'}}")
    world.log(row("U", "A", issuedat=NOW - 150 * MINUTE, load_dts=NOW - 149 * MINUTE))
    for hour, missing in ((7, 0), (8, 1)):
        summary = json.loads(world.cli("run", "ingestion", "--json").stdout)
        assert (summary["window_end"], summary["mode"]) == (f"2026-07-24T0{hour}:00:00+00:00", "elk-ingestion")
        assert summary["faltantes_uuid"] == missing
        world.now += HOUR
    world.now += 2 * HOUR
    assert "ingestion is stale" in one_error(world.cli("status"))


@pytest.mark.parametrize(
    ("declared", "day", "end"),
    [
        ("layers: {ingestion: {schedule: '0 * * * *'}}", date(2026, 7, 22), "2026-07-23 02:00"),
        ("layers: {ingestion: {schedule: '0 9 * * MON'}}", None, "2026-07-20 12:00"),
        ("layers: {ingestion: {schedule: '0 9 * * MON'}}", date(2026, 7, 18), "2026-07-18 12:00"),
        ("layers: {ingestion: {schedule: null}}", None, "2026-07-24 07:05"),
        ("timezone: Asia/Tokyo", None, "2026-07-23 16:00"),
        # There is no 02:30 on that day.
        (
            "{timezone: Europe/Madrid, layers: {ingestion: {schedule: 30 2 * * *}}}",
            date(2026, 3, 29),
            "2026-03-28 22:00",
        ),
    ],
)
def test_a_partition_stands_for_its_days_last_tick(world, declared, day, end):
    world.declare(declared)
    opened = reading(world, partitions=day and (day, day))
    assert (opened.window.end, opened.is_current) == (datetime.fromisoformat(end).replace(tzinfo=UTC), not day)


def test_a_day_after_the_latest_tick_names_the_next(world):
    world.declare("layers: {ingestion: {schedule: '0 9 * * MON'}}")
    with pytest.raises(BadRequest, match="not due until 2026-07-27 09:00"):
        reading(world, partitions=(date(2026, 7, 23),) * 2)


def test_a_tick_runs_the_partition_of_its_date_in_the_declared_zone(world):
    world.declare("{timezone: Asia/Tokyo, layers: {ingestion: {schedule: '0 * * * *'}}}")
    world.now = None
    definitions = world.definitions()
    schedule = definitions.resolve_schedule_def("ingestion_schedule")
    tick = datetime(2026, 7, 24, 1, tzinfo=ZoneInfo("Asia/Tokyo"))
    context = dg.build_schedule_context(scheduled_execution_time=tick, repository_def=definitions.get_repository_def())
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("0 * * * *", "Asia/Tokyo")
    assert [request.partition_key for request in schedule.evaluate_tick(context).run_requests] == ["2026-07-24"]


def test_a_layer_that_is_not_in_use_does_not_exist(world):
    world.declare("layers: {transform: {schedule: null}}")
    repository = world.definitions().get_repository_def()
    assert set(repository.job_names) == {"transform", "verify", "ack", "check_health", "housekeeping", "__ASSET_JOB"}
    assert {one.name for one in repository.schedule_defs} == {"check_health_schedule", "housekeeping_schedule"}
    assert not [key for key in repository.asset_graph.get_all_asset_keys() if "ingestion" in key.to_user_string()]
    assert "There is no layer 'source'" in one_error(world.cli("run", "source"))


def test_the_gaps_of_a_layer_that_is_no_longer_in_use_are_not_sent(world):
    world.with_healthy_invoices().issue(row("U", "HEALTHY1"))
    for layer in ("source", "ingestion"):
        world.run(layer)
    assert "1 message" in world.cli("reprocess").stdout
    world.declare("layers: {ingestion: {}}")
    assert "nothing to send" in world.cli("reprocess").stdout


@pytest.mark.parametrize("cron", ["0 4 LW * *", "0 4 */2 * 1", "0 4 * * 5L"])
def test_a_schedule_that_dagster_would_read_otherwise_is_refused(world, cron):
    world.declare(f"layers: {{ingestion: {{schedule: '{cron}'}}}}")
    with pytest.raises(Refused, match="should be a cron schedule"):
        _ = world.project


@pytest.mark.parametrize(
    ("options", "complaint"),
    [
        ("items: {schedule: '0 5 * * *'}", "`layers.items` needs `max_requests`"),
        ("items: {rfcs: [AAA010101AA1]}", "`layers.items` needs `max_requests`"),
        ("items: {max_requests: 50, rfcs: [' ']}", "none of them blank"),
        ("items: {max_requests: 50, rfcs: []}", "`layers.items.rfcs`"),
        ("items: {max_request: 50}", "The nearest name is `max_requests`"),
        ("source: {max_requests: 50}", "`max_requests` is not known here"),
        ("item: {}", "The nearest name is `items`"),
    ],
)
def test_only_items_takes_a_number_of_requests_and_needs_one_to_run_by_itself(world, options, complaint):
    world.declare(f"layers: {{{options}}}")
    with pytest.raises(Refused, match=complaint):
        _ = world.project


def test_our_executor_is_for_our_definitions_alone(world):
    ours = world.definitions()
    theirs = dg.Definitions(assets=[dg.asset(name="theirs")(lambda: None)])
    executors = [
        one.get_repository_def().get_job("__ASSET_JOB").executor_def.name
        for one in (ours, dg.Definitions.merge(ours, theirs), theirs)
    ]
    assert executors[0] == "in_process" != executors[1] == executors[2]
