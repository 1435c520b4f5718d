"""What a command is spared, and that sparing it changes no answer."""

import subprocess
import sys
from datetime import timedelta

import pytest

from consistencia_assets.tracking.alerts.sending import Occasion, send_alerts
from consistencia_assets.tracking.layers.layer import gaps_of
from consistencia_assets.tracking.ledgers import RUNS
from consistencia_assets.tracking.runs.history import History, recorded
from consistencia_assets.tracking.runs.record import RunRecord, run_insert
from consistencia_assets.warehouse.dialect import transpile
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets_tests.support.world import DAY, HOUR, NOW, row

HEAVY = {"apprise", "dagster", "elasticsearch", "google.cloud.bigquery", "httpx", "numpy", "pandas"}
PROBE = (
    "import atexit, sys; from consistencia_assets.cli.app import main;"
    " atexit.register(lambda: print('\\n', *sys.modules)); main()"
)


def imported_by(world, *arguments, exits):
    command = [sys.executable, "-c", PROBE, *arguments]
    result = subprocess.run(command, env=world.environment(), cwd=world.folder, capture_output=True, text=True)
    assert result.returncode == exits, result.stderr
    return set(result.stdout.splitlines()[-1].split())


def test_a_command_imports_only_the_libraries_that_it_uses(world):
    world.with_healthy_invoices().log(row("U", "A"))
    assert HEAVY & imported_by(world, "run", "ingestion", exits=1) == {"dagster", "elasticsearch", "httpx"}
    assert HEAVY & imported_by(world, "status", exits=1) == set()
    assert HEAVY & imported_by(world, "reprocess", exits=0) == set()


def test_a_home_keeps_a_translation_and_makes_a_damaged_one_again(tmp_path):
    text = "SELECT SAFE_CAST(n AS INT64) FROM {numbers}"
    assert transpile(text, tmp_path) == transpile(text)
    [kept] = tmp_path.rglob("*.json")
    kept.write_text('"what was kept"')
    assert transpile(text, tmp_path) == "what was kept"
    assert transpile(f"{text} LIMIT 1", tmp_path) == transpile(f"{text} LIMIT 1")
    kept.write_text('"what was')
    assert transpile(text, tmp_path) == transpile(text)


@pytest.mark.slow
def test_having_nothing_to_alert_costs_a_run_at_most_two_queries(world, hook, monkeypatch):
    world.with_healthy_invoices().log(row("U", "A"))
    asked, rows = [], DuckDBWarehouse.rows
    monkeypatch.setattr(DuckDBWarehouse, "rows", lambda self, query: asked.append(query.name) or rows(self, query))

    def reads_of_a_run(**settings):
        asked.clear()
        assert world.cli("run", "ingestion", **settings).returncode == 1
        return len(asked)

    reads_of_a_run()  # The first run also creates the report and opens the gap.
    assert 0 < reads_of_a_run() - reads_of_a_run(ALERT_URLS="") <= 2
    assert hook.titles == []


def test_counts_from_before_another_run_give_no_alert(world, hook):
    world.given["alert_min"] = 2
    world.with_healthy_invoices().run()
    systems, layers = world.systems(), [world.project.named("ingestion")]
    before = gaps_of(systems, layers).counts()
    world.log(row("U", "A"), row("V", "A"))
    world.run()
    for _ in range(2):
        send_alerts(systems, Occasion(layers, counted=before), timedelta(0))
    assert hook.titles == ["ingestion: 2 new gaps, 2 open"]


def test_status_sets_the_views_clock_only_when_it_has_changed(world, monkeypatch):
    world.with_healthy_invoices().run()
    made, create = [], DuckDBWarehouse.create_view
    monkeypatch.setattr(DuckDBWarehouse, "create_view", lambda *given: made.append(given) or create(*given))
    seen = []
    for now in (NOW, NOW, NOW + 2 * DAY, NOW):
        world.now = now
        made.clear()
        world.cli("status")
        seen.append((bool(made), world.table("consistencia_estado")[0]["stale"]))
    assert seen == [(True, False), (False, False), (True, True), (True, False)]


def a_run(n, **ending):
    known = {"layer": "ingestion", "mode": "elk-ingestion", "actual": True, "window_lower": None, "window_end": NOW}
    return RunRecord(run_id=f"run{n}", run_at=NOW - (9 - n) * HOUR, **{**known, "resultado": "completo", **ending})


def with_runs(world, runs):
    systems = world.systems()
    systems.report_dataset.adopt([RUNS])
    systems.warehouse.append("runs", [run_insert(systems.report_dataset, runs)])
    return systems


@pytest.mark.always_on_bigquery
def test_a_runs_row_keeps_any_text(either_world):
    errors = [None, "", "null", "123", '{"a": [1]}', 'it\'s "Ñ" \\ 😀\n@run_id {runs}']
    runs = [a_run(n, error=error, answered={"elk", "warehouse"}) for n, error in enumerate(errors)]
    assert sorted(recorded(with_runs(either_world, runs)), key=lambda run: run.run_id) == runs


def test_health_reads_every_failure_and_only_the_latest_success_of_each_kind(world):
    endings = [{}, {"resultado": "fallido"}, {"answered": {"elk"}}, {}, {"actual": False}, {"resultado": "fallido"}]
    systems = with_runs(world, [a_run(n, **ending) for n, ending in enumerate(endings)])
    records = History.of(systems, [world.project.named("ingestion").publisher]).records()
    assert [run.run_id for run in records] == ["run1", "run2", "run3", "run4", "run5"]
