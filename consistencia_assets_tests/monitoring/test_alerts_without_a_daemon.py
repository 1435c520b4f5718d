"""As on Cloud Run: commands alone, and a new home for each."""

import json
import subprocess
import sys
import threading
from datetime import timedelta
from pathlib import Path

import dagster as dg
import pytest

from consistencia_assets.defs.automation import alert_sensor
from consistencia_assets.warehouse.bigquery import BigQueryWarehouse
from consistencia_assets_tests.support import cron_week
from consistencia_assets_tests.support.cron_week import in_a_new_home
from consistencia_assets_tests.support.refusals import refusing_to_store_alerts
from consistencia_assets_tests.support.servers import Reply
from consistencia_assets_tests.support.webhook import Webhook
from consistencia_assets_tests.support.world import DAY, MINUTE, RUNS, World, one_error, row

SABOTEUR = Path(__file__).parents[1] / "faults" / "saboteur.py"
MASS_LOSS = "ingestion: 2 new gaps, 2 open"


@pytest.fixture
def world(tmp_path):
    with World(tmp_path, duckdb_path=tmp_path / "warehouse.duckdb", alert_min=2) as made:
        yield made.with_healthy_invoices()


@pytest.mark.slow
def test_a_week_of_commands_gets_each_alert_once(world, hook):
    cron_week.live(world, hook)
    assert hook.titles == cron_week.ALERTS
    assert hook.types == [*["failure"] * 5, "success", "success"]
    assert not [body for body in hook.bodies if "http" in body]
    stored = sorted(world.table("consistencia_alertas", "title IS NOT NULL"), key=lambda one: one["recorded_at"])
    assert [one["body"] for one in stored] == hook.bodies


@pytest.mark.slow
def test_a_run_that_is_killed_just_after_its_commit_is_alerted_by_the_next(world, hook):
    world.log(row("U", "A"), row("V", "A"))
    command = [sys.executable, SABOTEUR, "kill", "by_group", "run", "ingestion"]
    assert subprocess.run(command, env=world.environment(), cwd=world.folder).returncode == -9
    assert (len(world.gaps()), hook.titles) == (2, [])
    for _ in range(2):
        assert in_a_new_home(world, "run", "ingestion").returncode == 1
    assert hook.titles == [MASS_LOSS]


@pytest.mark.slow
@pytest.mark.parametrize("told_before", [False, True])
def test_an_alert_that_the_warehouse_did_not_record_is_not_repeated_from_the_same_home(world, hook, told_before):
    world.given |= {"alert_min": 1000, "persistence_days": 1}
    if told_before:
        world.log(row("T", "A"))
        world.cli("run", "ingestion")
    recorded = len(hook.titles)
    world.log(row("U", "A"))
    with refusing_to_store_alerts():
        assert "could not be recorded" in world.cli("run", "ingestion").stderr
    told = list(hook.titles)
    assert told[recorded:] == [f"ingestion: 1 more persistent gap, {recorded + 1} in all"]
    world.cli("run", "ingestion")
    in_a_new_home(world, "run", "ingestion")
    assert hook.titles == told


def test_a_run_without_alert_urls_leaves_the_news_to_whoever_has_them(world, hook, monkeypatch):
    world.log(row("U", "A"), row("V", "A"))
    in_a_new_home(world, "run", "ingestion", ALERT_URLS="")
    world.tick()
    assert hook.titles == []  # For all that the sensor knows, that run is about to alert.
    monkeypatch.setattr(alert_sensor, "LEFT_TO_A_RUN", timedelta(0))
    world.instance().daemon_cursor_storage.set_cursor_values({"consistencia/alert-sensor": "{}"})
    world.tick()
    assert hook.titles == [MASS_LOSS]


@pytest.mark.slow
def test_an_alert_that_was_not_delivered_outlasts_the_home(world, hook, monkeypatch):
    monkeypatch.setattr("consistencia_assets.tracking.alerts.outbox.SECONDS_BEFORE_RETRY", (0,) * 8)
    world.log(row("U", "A"), row("V", "A"))
    hook.failures_left = 2
    assert "could not be delivered" in in_a_new_home(world, "run", "ingestion").stderr
    for _ in range(2):
        in_a_new_home(world, "run", "ingestion")
    assert hook.titles == [MASS_LOSS]
    assert hook.types == ["failure"]


def test_another_report_dataset_has_its_own_alerts(world, hook):
    world.given |= {"alert_min": 1000, "persistence_days": 1}
    world.log(row("U", "A"), row("V", "A"))
    world.cli("run", "ingestion")
    world.index(row("U", "A"), row("V", "A"))
    world.log(row("W", "A"))
    world.cli("run", "ingestion", REPORT_DATASET="other")
    assert hook.titles == ["ingestion: 2 more persistent gaps, 2 in all", "ingestion: 1 more persistent gap, 1 in all"]


def test_a_warehouse_that_is_down_is_alerted_from_each_new_home_and_once_from_one_that_lasts(world, hook):
    world.hand.path.write_bytes(b"not a database")
    for command in (in_a_new_home, in_a_new_home, World.cli, World.cli):
        assert "DuckDB failed" in one_error(command(world, "run", "ingestion"))
    assert hook.titles == ["ingestion failed"] * 3


def test_a_fault_in_one_table_of_the_warehouse_is_counted_and_alerted_once(world, hook):
    for _ in range(3):
        assert "does not exist" in one_error(in_a_new_home(world, "run", "transform"))
    status = json.loads(in_a_new_home(world, "status", "--json").stdout)
    assert status["sources"]["warehouse"]["degraded"]
    assert hook.titles == ["transform failed", "transform is degraded: warehouse has failed 3 or more runs in a row"]


@pytest.mark.slow
def test_a_repair_that_fails_alerts_once_in_each_incident(world, hook):
    world.given["alert_min"], pipeline = 1000, world.start_pipeline()
    pipeline.is_on = False
    for lost, tries in ((row("U", "A"), 2), (row("V", "A"), 1)):
        world.log(lost)
        world.now += DAY
        world.run()
        for _ in range(tries):
            one_error(in_a_new_home(world, "reprocess", "--publish", "--canary-wait", "0.1"))
        world.index(lost)
        assert in_a_new_home(world, "verify").returncode == 0
    assert hook.titles == ["reprocess failed"] * 2
    ending = "Open now: 1 gap in ingestion.\nNext: start the pipeline, then consistencia reprocess --publish"
    assert hook.bodies[0].endswith(ending)


@pytest.mark.slow
def test_two_runs_at_once_from_two_homes_lose_nothing_on_bigquery(tmp_path, bigquery_settings, monkeypatch):
    """The second begins later, and ends while the first is about to commit. So neither sees the other's rows."""
    append, first = BigQueryWarehouse.append, threading.current_thread()

    def run(home):
        world.given["consistencia_home"] = tmp_path / home
        job = world.definitions().resolve_job_def("ingestion")
        return job.execute_in_process(instance=dg.DagsterInstance.ephemeral(), partition_key="2026-07-24")

    def overtaken(self, key, inserts):
        if threading.current_thread() is first and len(inserts) > 1:
            world.now += MINUTE
            world.log(row("later", "B"))
            second = threading.Thread(target=run, args=["second"])
            second.start()
            second.join()
        append(self, key, inserts)

    with World(tmp_path, alert_min=2, **bigquery_settings) as world:
        hook = Webhook(world.with_healthy_invoices())
        world.given["alert_urls"] = hook.url
        world.log(row("U", "A"), row("V", "A"))
        monkeypatch.setattr(BigQueryWarehouse, "append", overtaken)
        run("first")
        assert [one["resultado"] for one in world.table(RUNS)] == ["completo"] * 2
        assert sorted((gap["uuid"], gap["dias"]) for gap in world.table("faltantes_historial")) == [
            (uuid, 1) for uuid in ("later", "u", "v")
        ]
        [state] = world.table("consistencia_estado")
        assert (state["faltantes_ahora"], state["run_at"]) == (3, world.now)
        assert hook.titles == ["ingestion: 3 new gaps, 3 open"]


def test_an_earlier_success_does_not_end_a_failure_and_a_dry_run_has_none(world, hook):
    world.cli("run", "ingestion")
    world.elk_fault = lambda request, reply: Reply.of({}, 401)
    one_error(world.cli("run", "ingestion", "--dry-run"))
    world.tick()
    assert hook.titles == []
    one_error(world.cli("run", "ingestion", "--rfc", "HEALTHY1"))
    assert hook.titles == ["ingestion failed"]


@pytest.mark.slow
def test_a_run_with_other_urls_does_not_take_away_an_undelivered_alert(world, hook, monkeypatch):
    monkeypatch.setattr("consistencia_assets.tracking.alerts.outbox.SECONDS_BEFORE_RETRY", (0, 0, 3600))
    world.log(row("U", "A"), row("V", "A"))
    other, hook.failures_left = Webhook(world), 2
    for url in (hook.url, other.url, other.url, hook.url):
        world.cli("run", "ingestion", ALERT_URLS=url)
    assert hook.titles == other.titles == [MASS_LOSS]


def test_a_file_without_its_header_puts_no_value_in_an_alert(world, hook):
    for name, text in {
        "a.csv": "email,town\nana@example.com,Secretville",
        "b.csv": "ana@example.com,Secretville\nb,c",
    }.items():
        (world.folder / name).write_text(text)
    world.declare("{layers: {}, comparisons: {people: {source: {file: a.csv}, target: {file: b.csv}, key: email}}}")
    assert "has its header" in one_error(world.cli("run", "people"))
    assert ("Secretville" in hook.bodies[0], "Secretville" in world.cli("doctor").stdout) == (False, True)
