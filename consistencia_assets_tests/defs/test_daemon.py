"""The real daemon, with nobody ticking anything by hand."""

import json
import os
import shutil
import subprocess
import sys
import time
from pathlib import Path

import pytest

from consistencia_assets_tests.support import cron_week
from consistencia_assets_tests.support.clock import retries_with_real_pauses
from consistencia_assets_tests.support.dagster_ui import consistencia, has_loaded
from consistencia_assets_tests.support.servers import free_port, running, wait_until
from consistencia_assets_tests.support.webhook import SECRET, Webhook
from consistencia_assets_tests.support.world import DAY, World, one_error, row

REPOSITORY = Path(__file__).parents[2]
BIN = Path(sys.executable).parent
SENSOR = "consistencia/alert-sensor"
EAGER_SENSOR = """
from consistencia_assets.definitions import defs
from consistencia_assets.defs.automation import alert_sensor

alert_sensor._SECONDS_BETWEEN_READS = alert_sensor._SECONDS_AFTER_A_PARTIAL_READ = 0
"""


def test_a_gap_goes_from_detection_to_repair_and_alerts_once_for_each_across_a_restart(world):
    pipeline, hook = world.with_healthy_invoices().start_pipeline(), Webhook(world)
    world.given["alert_urls"] = hook.url
    world.log(*(row(f"U{number}", "A") for number in range(3)))
    for _ in range(2):
        world.now += DAY
        assert world.cli("run", "ingestion", ALERT_URLS="").returncode == 1
    instance = world.instance()

    def succeeded(job):
        return [run for run in instance.get_runs() if run.job_name == job and run.is_success]

    with consistencia("ui", world.folder, world.environment()):
        wait_until(lambda: hook.titles and succeeded("reprocess"), "the alert and the plan")
    assert pipeline.messages == []

    with consistencia("ui", world.folder, world.environment(REPROCESS_APPLY="true")) as url:
        wait_until(lambda: len(hook.titles) > 1, "the repair's alert")

    assert hook.titles == [
        "ingestion: 3 more persistent gaps, 3 in all",
        "ingestion: the gaps that were reported are closed",
    ]
    assert f"{url}/runs/" in hook.bodies[1]
    assert [(gap["estado"], gap["intentos"]) for gap in world.table("faltantes_historial")] == [("resuelto", 1)] * 3
    assert (len(pipeline.messages), len(succeeded("reprocess"))) == (3, 2)
    assert not [file for file in world.folder.rglob("*") if file.is_file() and SECRET.encode() in file.read_bytes()]


@pytest.mark.slow
def test_a_week_of_commands_beside_a_daemon_with_another_home_gets_each_alert_once(tmp_path):
    with World(tmp_path, duckdb_path=tmp_path / "warehouse.duckdb", alert_min=2) as world:
        hook, instance = Webhook(world.with_healthy_invoices()), world.instance()
        world.given["alert_urls"] = hook.url
        world.declare("layers: {ingestion: {schedule: null}}")
        # It reads the ledgers at each tick, where it would once an hour.
        (tmp_path / "eager.py").write_text(EAGER_SENSOR)
        clock = (world.now + 7 * DAY).isoformat()
        environment = world.environment(DAGSTER_HOME=str(instance.root_directory), CONSISTENCIA_NOW=clock)
        # The daemon's clock stands at the week's end, where a reminder of the first day would be due.
        environment["ALERT_REMIND_DAYS"] = "0"

        def last_read():
            stored = instance.daemon_cursor_storage.get_cursor_values({SENSOR})
            return json.loads(stored[SENSOR])["read_at"] if stored else 0

        command = [BIN / "dagster-daemon", "run", "-f", "eager.py"]
        with running(command, tmp_path / "daemon.log", last_read, env=environment, cwd=tmp_path):
            # Two homes share no lock on DuckDB's file, so a command may really have to wait.
            with retries_with_real_pauses():
                cron_week.live(world, hook)
            ended = time.time()
            wait_until(lambda: last_read() > ended, "a tick after the week")
        # `verify` has no row in the ledger of runs, so a tick that falls within it may tell of its closures too.
        expected = cron_week.expected(world)
        assert hook.titles in (expected, [*expected, expected[-1]])


@pytest.mark.slow
@pytest.mark.parametrize("command", [World.cli, cron_week.in_a_new_home], ids=["in_its_home", "in_new_homes"])
def test_ticks_beside_a_daemon_send_each_gap_once_and_alert_once(tmp_path, command):
    settings = {"duckdb_path": tmp_path / "warehouse.duckdb", "persistence_days": 1, "reprocess_apply": True}
    with World(tmp_path, **settings) as world, retries_with_real_pauses():
        world.now, pipeline, hook = None, world.start_pipeline(), Webhook(world)
        world.given["alert_urls"] = hook.url
        world.declare("layers: {ingestion: {schedule: null}}")
        times = dict.fromkeys(("issuedat", "createdat", "updatedat", "load_dts"), world.settings.now() - 5 * DAY)
        world.deliver(row("there", "A", **times))
        world.log(*(row(f"U{number}", "A", **times) for number in range(20)))

        with consistencia("ui", world.folder, world.environment()):
            assert world.cli("run", "ingestion").returncode == 1
            results = [command(world, "tick") for _ in range(3)]
            wait_until(lambda: len(hook.titles) > 1, "the repair's alert")
            results.append(command(world, "tick"))

        assert [result.returncode for result in results] == [0] * 4, results
        assert [(gap["estado"], gap["intentos"]) for gap in world.gaps("faltantes_historial")] == [("resuelto", 1)] * 20
        # Each of two passes that begin together in two homes may send its canary.
        assert len(pipeline.messages) <= 21
        assert len(hook.titles) == len(set(hook.titles)) == 2


@pytest.mark.slow
def test_the_deployments_processes_share_their_history_in_postgresql(world, postgres_server):
    hook, home = Webhook(world), world.folder / "dagster"
    home.mkdir()
    for name in ("dagster.yaml", "workspace.yaml"):
        shutil.copy(REPOSITORY / "deploy" / name, home)
    world.given |= {"dagster_home": home, "alert_urls": hook.url}
    postgres_server.execute("CREATE ROLE dagster LOGIN PASSWORD 'made-up'")
    port = postgres_server.another("OWNER dagster", name="dagster").port
    storage = {
        "DAGSTER_POSTGRES_HOST": "127.0.0.1",
        "DAGSTER_POSTGRES_PORT": str(port),
        "DAGSTER_POSTGRES_PASSWORD": "made-up",
    }
    environment = world.environment(**storage)
    assert "The log is empty" in one_error(world.cli("run", "ingestion", **storage))

    code, web = str(free_port()), str(free_port())
    environment |= {"CODE_HOST": "127.0.0.1", "CODE_PORT": code}
    for name, ready, *arguments in [
        ("dagster", "Started", "api", "grpc", "-m", "consistencia_assets.definitions", "-h", "127.0.0.1", "-p", code),
        ("dagster-daemon", "Instance is configured", "run"),
        ("dagster-webserver", "Serving", "-h", "127.0.0.1", "-p", web),
    ]:
        log = world.folder / f"{name}.log"
        started = running(
            [BIN / name, *arguments],
            log,
            lambda log=log, ready=ready: ready in log.read_text(),
            env=environment,
            cwd=home,
        )
        world.enter_context(started)

    assert wait_until(lambda: hook.titles, "the alert") == ["ingestion failed"]
    assert wait_until(lambda: has_loaded(f"http://127.0.0.1:{web}"), "the webserver")
    sources = json.loads(world.cli("status", "--json", **storage).stdout)["sources"]
    assert (sources["warehouse"]["consecutive_failures"], list(home.rglob("*.db"))) == (1, [])


def test_the_workspace_loads_with_no_setting(tmp_path):
    command = [BIN / "dagster", "definitions", "validate", "-w", REPOSITORY / "workspace.yaml"]
    result = subprocess.run(command, cwd=tmp_path, env=os.environ, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    assert not (tmp_path / ".consistencia").exists()
