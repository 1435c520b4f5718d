"""`consistencia tick`. Unless a test says otherwise, each tick has a new and empty home, as on Cloud Run."""

import json
import subprocess
import sys
import time
from datetime import timedelta
from pathlib import Path
from unittest.mock import patch

import pytest

from consistencia_assets.defs.automation import alert_sensor
from consistencia_assets.defs.jobs import upkeep
from consistencia_assets.tracking.repair.choice import Choice
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets_tests.support.cron_week import in_a_new_home
from consistencia_assets_tests.support.jobs import JobCounter
from consistencia_assets_tests.support.servers import Reply
from consistencia_assets_tests.support.webhook import Webhook
from consistencia_assets_tests.support.world import DAY, HOUR, MINUTE, World, row

SABOTEUR = Path(__file__).parents[1] / "faults" / "saboteur.py"
IDLE = {"due": 0, "sent": 0, "held_back": None, "closed": 0, "alerts": [], "errors": {}}
IDLE |= {"work_dropped": 0, "runs_forgotten": 0}


@pytest.fixture
def world(tmp_path, monkeypatch):
    # The tests move the product's clock, and this wait is by the machine's.
    monkeypatch.setattr(alert_sensor, "LEFT_TO_A_RUN", timedelta(0))
    with World(tmp_path, duckdb_path=tmp_path / "warehouse.duckdb", persistence_days=1, reprocess_apply=True) as made:
        yield made.with_healthy_invoices()


@pytest.fixture
def pipeline(world):
    return world.start_pipeline()


def lose(world, count, rfc="A"):
    world.log(*(row(f"{rfc}{n}", rfc) for n in range(count)))
    world.run()


def tick(world, after=HOUR, command=in_a_new_home):
    """Its exit code, and whatever it printed that an idle tick does not."""
    world.now += after
    result = command(world, "tick", "--json", "--canary-wait", "0.1")
    printed = json.loads(result.stdout)
    assert printed.keys() == IDLE.keys()
    return result.returncode, {name: value for name, value in printed.items() if value != IDLE[name]}


def repairs(ticked):
    code, printed = ticked
    return code, {name: value for name, value in printed.items() if name != "alerts"}


def test_before_any_run_nothing_is_due_and_nothing_is_created(world):
    result = in_a_new_home(world, "tick")
    assert (result.returncode, result.stdout) == (0, "Nothing was due.\n")
    assert not world.hand.tables(world.settings.report_dataset)


def test_without_reprocess_apply_nothing_is_sent(world, pipeline):
    lose(world, 1)
    result = in_a_new_home(world, "tick", REPROCESS_APPLY="false")
    assert "Due for repair: 1 gap. Nothing was sent, since REPROCESS_APPLY is not true." in result.stdout
    assert (result.returncode, pipeline.messages) == (1, [])


@pytest.mark.slow
def test_the_daily_limit_holds_across_homes_and_a_loss_that_exceeds_it_is_told_once(world, pipeline, hook):
    world.given["reprocess_max"] = 3
    lose(world, 2)
    assert repairs(tick(world)) == (0, {"due": 2, "sent": 2, "closed": 2})
    lose(world, 2, "B")
    assert repairs(tick(world)) == (1, {"due": 2, "held_back": "over_the_limit"})
    assert repairs(tick(world, DAY))[1]["sent"] == 2

    lose(world, 4, "C")
    for after in (HOUR, DAY):
        assert repairs(tick(world, after)) == (1, {"due": 4, "held_back": "over_the_limit"})
    assert len(pipeline.messages) == 4
    [told] = [body for body in hook.bodies if "REPROCESS_MAX" in body]
    assert "4 gaps are due for repair" in told


@pytest.mark.slow
def test_with_the_pipeline_off_canaries_go_once_a_day_and_alert_once(world, pipeline, hook):
    pipeline.is_on = False
    lose(world, 5)
    code, printed = tick(world)
    assert (code, "is the pipeline running?" in printed["errors"]["reprocess"]) == (2, True)
    told = len(hook.titles)
    assert tick(world) == (1, {"due": 5, "held_back": "canaries_missing"})
    assert len(pipeline.messages) == 1

    world.now += DAY
    world.run()
    assert tick(world)[0] == 2
    assert (len(pipeline.messages), len(hook.titles)) == (2, told)
    assert {gap["intentos"] for gap in world.gaps()} == {0}


@pytest.mark.slow
def test_a_canary_in_the_wrong_index_is_no_sign_that_the_pipeline_is_ready(world, pipeline):
    world.cluster.create_index("invoices-big")
    pipeline.knows_dedicated_indices = False
    lose(world, 3, "BIG")
    assert "freshly published template" in tick(world)[1]["errors"]["reprocess"]
    world.verify()
    assert (tick(world)[1]["held_back"], len(pipeline.messages)) == ("canaries_missing", 1)


@pytest.mark.slow
def test_what_a_person_sent_is_verified_until_it_is_overdue_and_no_longer(world, pipeline):
    world.given["reprocess_apply"], pipeline.drops = False, {row("A1", "A")["id"]}
    lose(world, 2)
    world.repair().send(Choice(), timedelta(0))
    assert repairs(tick(world)) == (0, {"closed": 1})
    overdue = (1, {"due": 1, "held_back": "not_applied"})
    assert repairs(tick(world, 2 * HOUR + MINUTE)) == overdue
    world.elk_fault = lambda request, reply: Reply.of({}, 401)
    assert repairs(tick(world)) == overdue


def test_an_automatic_pass_gives_way_to_a_repair_in_its_home_or_in_another(world, pipeline):
    def automatic():
        return world.repair().send(Choice(automatic=True), timedelta(seconds=0.1))

    lose(world, 3)
    with world.repair().lock():
        assert (automatic().held_back, pipeline.messages) == ("under_way", [])

    def another_home_sends_first(batch):
        """Its canary reaches the ledger just after this pass has read the ledgers."""
        canary = {
            "run_id": "other",
            "sent_at": world.now - MINUTE,
            "tag": "t",
            "automatico": True,
            "layer": "ingestion",
        }
        with world.warehouse_lock():
            world.hand.insert(f"{world.settings.report_dataset}.invoices_reprocess_canaries", [canary])

    with patch.object(pipeline, "fault", another_home_sends_first):
        assert (automatic().held_back, len(pipeline.messages)) == ("under_way", 1)
    assert tick(world, MINUTE)[1]["held_back"] == "under_way"
    assert tick(world)[1]["sent"] == 2


def test_it_tells_once_of_a_lapsed_acknowledgement_and_a_stale_layer_and_retries_a_delivery(world, hook, monkeypatch):
    monkeypatch.setattr("consistencia_assets.tracking.alerts.outbox.SECONDS_BEFORE_RETRY", (0,) * 8)
    world.given["reprocess_apply"] = False
    lose(world, 1)
    assert in_a_new_home(world, "ack", "A0", "--reason", "Known", "--until", "2026-07-24").returncode == 0
    before = len(hook.titles)

    hook.failures_left = 1
    code, printed = tick(world, 21 * HOUR)
    assert (code, "could not be delivered" in printed["errors"]["alerts"]) == (2, True)
    tick(world, 6 * HOUR)
    assert "alerts" not in tick(world)[1]
    lapsed, stale = hook.titles[before:]
    assert ("persistent" in lapsed, "ingestion is stale" in stale) == (True, True)


def test_a_part_that_fails_stops_no_other_and_is_told_once(world, pipeline, hook):
    lose(world, 1)
    with patch.object(DuckDBWarehouse, "drop_expired_work", side_effect=OSError("The disk is read-only.")):
        code, printed = tick(world)
        assert (code, printed["sent"], printed["errors"]) == (2, 1, {"housekeeping": "The disk is read-only."})
        assert hook.bodies[-1].endswith("consistencia tick")
        tick(world)
    tick(world)
    assert [title for title in hook.titles if "tick" in title] == [
        "the command tick failed",
        "the command tick runs again",
    ]


def test_with_the_warehouse_down_it_fails_and_does_not_alert_every_hour(world, hook):
    world.run()
    world.hand.path.write_bytes(b"not a database")
    code, printed = tick(world)
    assert (code, printed["due"], printed["errors"].keys(), hook.titles) == (2, None, {"due", "alerts"}, [])


@pytest.mark.slow
def test_in_a_home_that_lasts_it_tells_of_a_command_that_was_killed(world, hook):
    lose(world, 1)
    world.given["reprocess_apply"] = False
    command = [sys.executable, SABOTEUR, "kill", "by_group", "verify"]
    assert subprocess.run(command, env=world.environment(), cwd=world.folder).returncode == -9
    tick(world, command=World.cli)
    assert "verify failed" not in hook.titles
    with patch("consistencia_assets.defs.runs.ownership.time") as clock:
        clock.time.return_value = time.time() + 3 * 3600
        for _ in range(2):
            tick(world, command=World.cli)
    assert hook.titles.count("verify failed") == 1


def test_in_a_home_that_lasts_an_old_run_leaves_nothing_behind(world, monkeypatch):
    for _ in range(2):
        world.cli("run", "ingestion")
    instance, events = world.instance(), world.settings.consistencia_home / "dagster" / "history" / "runs"
    # As an earlier release deleted it.
    instance.delete_run(instance.get_run_ids()[0])
    assert (tick(world, command=World.cli), len(list(events.glob("*-*.db")))) == ((0, {}), 1)

    monkeypatch.setattr(upkeep, "RUN_HISTORY", timedelta(0))
    assert tick(world, command=World.cli) == (0, {"runs_forgotten": 1})
    assert [path.name for path in events.glob("*.db")] == ["index.db"]
    with instance.event_log_storage.index_connection() as index:
        for table in ("event_logs", "asset_event_tags", "asset_check_executions"):
            assert index.exec_driver_sql(f"SELECT COUNT(*) FROM {table}").scalar() == 0


def test_an_idle_tick_makes_at_most_five_queries_and_writes_nothing(world, hook, monkeypatch):
    world.run()
    before, asked, rows = world.row_counts(), [], DuckDBWarehouse.rows
    monkeypatch.setattr(DuckDBWarehouse, "rows", lambda self, query: asked.append(query.name) or rows(self, query))
    world.elk_fault = world.syntage_fault = lambda *_: pytest.fail("It asked another system.")
    assert tick(world, command=World.cli) == (0, {})
    assert len(asked) <= 5
    assert (world.row_counts(), world.instance().get_runs()) == (before, [])


@pytest.mark.slow
def test_on_bigquery_it_waits_for_its_canaries_repairs_and_then_takes_five_jobs(
    tmp_path, bigquery_settings, monkeypatch
):
    monkeypatch.setattr("consistencia_assets.tracking.repair.due.PASS_TIME", timedelta(0))
    with World(tmp_path, persistence_days=1, reprocess_apply=True, **bigquery_settings) as world:
        pipeline = world.with_healthy_invoices().start_pipeline()
        world.given["alert_urls"], pipeline.is_on = Webhook(world).url, False
        # The commands take no set clock with BigQuery.
        world.now = None
        recent = {name: world.settings.now() - 5 * DAY for name in ("issuedat", "createdat", "updatedat", "load_dts")}
        world.deliver(row("there", "A", **recent))
        world.log(*(row(f"U{n}", "A", **recent) for n in range(3)))
        world.run()

        def ticked():
            return json.loads(in_a_new_home(world, "tick", "--json", "--canary-wait", "0.1").stdout)

        assert (ticked()["errors"].keys(), ticked()["held_back"]) == ({"reprocess"}, "canaries_missing")
        pipeline.start()
        assert (ticked()["sent"], world.gaps()) == (2, [])
        jobs = JobCounter(monkeypatch)
        assert (ticked(), len(jobs.all)) == (IDLE, 5)
