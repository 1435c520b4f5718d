"""The present code goes on from what 0.1.0 stored. format_1.json is never edited or made again."""

import json
from datetime import datetime
from pathlib import Path

import dagster as dg
import pytest

from consistencia_assets_tests.released import incident
from consistencia_assets_tests.support.webhook import Webhook
from consistencia_assets_tests.support.world import DAY, HOUR

FIXTURE = json.loads(Path(__file__).with_name("format_1.json").read_text(encoding="utf-8"))
IDENTITY = ("layer", "rfc", "uuid", "id", "first_seen")


def restore(world):
    incident.lose(world)
    world.index(incident.CLOSED)
    world.now = incident.LAST_DAY
    for name, table in FIXTURE["tables"].items():
        target = f"{world.settings.report_dataset}.{name}"
        world.hand.create(target, ", ".join(f"{column} {kind}" for column, kind in table["columns"].items()))
        times = [column for column, kind in table["columns"].items() if kind == "TIMESTAMP"]
        if rows := [{**r, **{c: r[c] and datetime.fromisoformat(r[c]) for c in times}} for r in table["rows"]]:
            world.hand.insert(target, rows)

    instance = world.instance()
    for run in FIXTURE["dagster_runs"]:
        instance.add_run(dg.DagsterRun(**run))
        instance.report_dagster_event(dg.DagsterEvent("PIPELINE_SUCCESS", run["job_name"]), run["run_id"])
    # Events are numbered anew in this instance.
    [last] = instance.fetch_run_status_changes(dg.DagsterEventType.RUN_SUCCESS, limit=1).records
    alerts = {**FIXTURE["alerts"], "read_up_to": dict.fromkeys(FIXTURE["alerts"]["read_up_to"], last.storage_id)}
    instance.daemon_cursor_storage.set_cursor_values({incident.ALERTS_KEY: json.dumps(alerts)})


def as_stored(rows, columns):
    return sorted(json.dumps({name: r[name] for name in columns}, default=datetime.isoformat) for r in rows)


def run(world, job):
    """As a Dagster run, since the command line takes no set clock with BigQuery."""
    day = None if job == "verify" else f"{world.now:%F}"
    world.definitions().resolve_job_def(job).execute_in_process(instance=world.instance(), partition_key=day)
    incident.tick_alerts(world)


def gaps(world):
    return {gap["gap_id"]: gap for gap in world.table("faltantes_historial")}


def test_the_fixture_holds_the_whole_incident():
    assert {gap["estado"] for gap in FIXTURE["gaps"]} == {"abierto", "en_reproceso", "resuelto"}
    assert {gap["layer"] for gap in FIXTURE["gaps"]} == {"ingestion", "source", "transform"}
    assert FIXTURE["tables"]["invoices_consistency_quarantine"]["rows"]
    assert any("persistent" in title for title in FIXTURE["alerts_sent"])


@pytest.mark.always_on_bigquery
def test_gaps_keep_their_ids_days_and_attempts_no_row_changes_and_no_alert_repeats(either_world):
    world, hook = either_world, Webhook(either_world)
    world.given["alert_urls"] = hook.url
    restore(world)

    world.now += HOUR
    incident.tick_alerts(world)
    run(world, "ingestion")
    unchanged = [name for name in FIXTURE["gaps"][0] if name != "last_seen"]
    assert as_stored(gaps(world).values(), unchanged) == as_stored(FIXTURE["gaps"], unchanged)
    assert len(world.table("invoices_ingestion_consistency_summary")) == 3

    world.now = incident.LAST_DAY + DAY
    for layer in ("ingestion", "source", "transform"):
        run(world, layer)
    assert as_stored(gaps(world).values(), IDENTITY) == as_stored(FIXTURE["gaps"], IDENTITY)
    assert {gap_id: (gap["dias"], gap["intentos"], gap["estado"]) for gap_id, gap in gaps(world).items()} == {
        gap["gap_id"]: (gap["dias"] + (gap["estado"] != "resuelto"), gap["intentos"], gap["estado"])
        for gap in FIXTURE["gaps"]
    }
    for name, table in FIXTURE["tables"].items():
        before, now = (as_stored(rows, table["columns"]) for rows in (table["rows"], world.table(name)))
        assert [stored for stored in now if stored in before] == before, name
    assert len(world.table("invoices_consistency_quarantine")) == 1
    assert hook.titles == []

    world.index(incident.OPEN, incident.SENT)
    run(world, "verify")
    assert hook.titles == ["ingestion: the gaps that were reported are closed"]


@pytest.mark.parametrize(("hours_later", "exit_code"), [(1, 1), (27, 2)])
def test_status_counts_the_runs_of_the_release(world, hours_later, exit_code):
    restore(world)
    world.now += hours_later * HOUR
    status = world.cli("status", "--json")
    layers = json.loads(status.stdout)["layers"]
    assert {name: (layer["open_gaps"], layer["stale"]) for name, layer in layers.items()} == {
        name: (count, exit_code == 2) for name, count in (("ingestion", 2), ("source", 1), ("transform", 1))
    }
    assert status.returncode == exit_code
