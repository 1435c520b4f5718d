"""The present code goes on from what 0.1.0 stored. format_1.json is never edited or made again."""

import json

import dagster as dg
import pytest

from consistencia_assets_tests.released import incident
from consistencia_assets_tests.released.going_on import (
    as_stored,
    assert_no_row_is_lost,
    gaps,
    read_fixture,
    restore_report,
    restore_runs,
    run,
)
from consistencia_assets_tests.support.webhook import Webhook
from consistencia_assets_tests.support.world import DAY, HOUR

FIXTURE = read_fixture("format_1.json")
IDENTITY = ("layer", "rfc", "uuid", "id", "first_seen")


def restore(world):
    incident.lose(world)
    world.index(incident.CLOSED)
    world.now = incident.LAST_DAY
    restore_report(world, FIXTURE)

    instance = world.instance()
    restore_runs(instance, FIXTURE)
    # Events are numbered anew in this instance.
    [last] = instance.fetch_run_status_changes(dg.DagsterEventType.RUN_SUCCESS, limit=1).records
    alerts = {**FIXTURE["alerts"], "read_up_to": dict.fromkeys(FIXTURE["alerts"]["read_up_to"], last.storage_id)}
    instance.daemon_cursor_storage.set_cursor_values({incident.ALERTS_KEY: json.dumps(alerts)})


def test_the_fixture_holds_the_whole_incident():
    assert {gap["estado"] for gap in FIXTURE["gaps"]} == {"abierto", "en_reproceso", "resuelto"}
    assert {gap["layer"] for gap in FIXTURE["gaps"]} == {"ingestion", "source", "transform"}
    assert FIXTURE["tables"]["invoices_consistency_quarantine"]["rows"]
    assert any("persistent" in title for title in FIXTURE["alerts_sent"])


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
    assert_no_row_is_lost(world, FIXTURE)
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
