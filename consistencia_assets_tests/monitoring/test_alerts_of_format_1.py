"""What format 1 remembered of its alerts moves from the Dagster instance to the ledger, once."""

import json
from datetime import timedelta

import dagster as dg
import pytest

from consistencia_assets.defs.resources.alerting import alert
from consistencia_assets.tracking.alerts.sending import Occasion
from consistencia_assets_tests.support.refusals import refusing_to_store_alerts

KEY = "consistencia/alerts"
NOTHING = {"failures": {}, "rfcs_not_compared": {}, "gap_counts": {}, "awaited": {}, "stale": []}
INGESTION_FAILED = json.dumps({"said": NOTHING | {"failures": {"ingestion": "It is down."}}, "outbox": {}})


@pytest.fixture
def storage(world):
    """The instance's storage, as format 1 left it after it had reported a failure of ingestion."""
    made = world.with_healthy_invoices().instance().daemon_cursor_storage
    made.set_cursor_values({KEY: INGESTION_FAILED})
    return made


def look_for_news(world):
    done = alert(world.instance(), world.systems(), Occasion(world.project.layers), timedelta(0))
    return [message.title.removeprefix("consistencia: ") for message in done.messages]


def lose_the_local_copy(world):
    for path in world.settings.consistencia_home.glob("consistencia-alerts-*"):
        path.unlink()


def left_in(storage):
    return storage.get_cursor_values({KEY})[KEY]


def test_it_moves_to_the_warehouse_and_is_erased_from_the_instance(world, hook, storage):
    assert (look_for_news(world), left_in(storage)) == ([], "")
    lose_the_local_copy(world)
    world.run()
    assert look_for_news(world) == ["ingestion runs again"]


def test_the_instance_is_not_read_again(world, hook, storage):
    look_for_news(world)
    storage.set_cursor_values({KEY: "This would fail to parse."})
    assert look_for_news(world) == []


def test_it_moves_though_a_command_has_alerted_from_another_instance_first(world, hook, storage):
    daemons_home = world.settings.consistencia_home / "dagster"
    world.given["dagster_home"] = world.folder / "another"
    alert(dg.DagsterInstance.ephemeral(), world.systems(), Occasion(world.project.layers), timedelta(0))
    world.given["dagster_home"] = daemons_home
    assert (look_for_news(world), left_in(storage)) == ([], "")


@pytest.mark.parametrize("afterwards", [lambda world: None, lose_the_local_copy])
def test_nothing_is_lost_if_the_warehouse_refuses_it(world, hook, storage, afterwards):
    with refusing_to_store_alerts():
        assert (look_for_news(world), left_in(storage)) == ([], INGESTION_FAILED)
    afterwards(world)
    world.run()
    assert [look_for_news(world), look_for_news(world)] == [["ingestion runs again"], []]


def test_it_does_not_undo_what_the_ledger_has_learnt_since(world, hook, storage):
    world.run()
    assert look_for_news(world) == ["ingestion runs again"]
    lose_the_local_copy(world)
    storage.set_cursor_values({KEY: INGESTION_FAILED})
    world.run()
    assert look_for_news(world) == []


def test_without_alert_urls_it_stays_for_whoever_has_them(world, storage):
    look_for_news(world)
    assert left_in(storage) == INGESTION_FAILED
