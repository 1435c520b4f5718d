"""Sensors, ticked by hand over real runs. test_daemon.py has the daemon tick them."""

import json
import re
import time
from datetime import timedelta
from unittest.mock import patch

import dagster as dg
import pytest

from consistencia_assets.defs.commands.launch import Launcher
from consistencia_assets.defs.jobs import repair_jobs
from consistencia_assets_tests.support.servers import Reply
from consistencia_assets_tests.support.webhook import SECRET, Webhook
from consistencia_assets_tests.support.world import DAY, HOUR, one_error, row


@pytest.fixture
def world(world):
    return world.with_healthy_invoices()


def run_and_tick(world, *arguments):
    result = world.cli("run", "ingestion", *arguments)
    world.tick()
    return result


@pytest.mark.slow
def test_a_gap_alerts_once_when_persistent_and_once_when_closed(world, hook):
    lost, world.given["dagster_url"] = row("U", "<!channel>"), "http://127.0.0.1:3000"
    world.log(lost)
    for _ in range(5):
        run_and_tick(world)
        world.now += DAY
    assert hook.titles == ["ingestion: 1 more persistent gap, 1 in all"]
    run_id = world.instance().get_runs()[-2].run_id
    assert "channel" in hook.bodies[0]
    assert "<!" not in hook.bodies[0]
    assert hook.bodies[0].endswith(f"/runs/{run_id}\nNext: consistencia investigate --layer ingestion")

    world.index(lost)
    assert world.cli("verify").returncode == 0
    world.tick()
    run_and_tick(world)
    assert hook.titles[1:] == ["ingestion: the gaps that were reported are closed"]


def test_a_run_gives_one_message_and_each_channel_gets_it_once(world, hook):
    steady = Webhook(world)
    world.given |= {"alert_urls": f"{hook.url}, {steady.url}", "alert_min": 2}
    world.log(row("U", "A"), row("V", "A"), row(None, "A"))
    hook.failures_left = 3
    assert "could not be delivered to URL 1 of ALERT_URLS" in world.cli("run", "ingestion").stderr
    with patch("time.time", return_value=time.time() + 61), pytest.raises(dg.Failure, match="URL 1 of ALERT_URLS"):
        world.tick()
    with patch("time.time", return_value=time.time() + 400):
        for _ in range(2):
            world.tick()
    assert hook.titles == steady.titles == ["ingestion: 2 new gaps, 2 open (and 1 more)"]
    assert "1 in the log with no uuid" in hook.bodies[0]


@pytest.mark.slow
def test_a_failing_warehouse_alerts_once_degrades_at_three_and_recovers(world, hook):
    run_and_tick(world)
    succeeded_at, warehouse = world.now, world.hand.path.read_bytes()
    world.hand.path.write_bytes(b"not a database")
    for failures in (1, 2, 3):
        world.now += HOUR
        assert "DuckDB failed" in one_error(run_and_tick(world))
        status = world.cli("status", "--json")
        assert status.returncode == 2
        assert json.loads(status.stdout)["sources"]["warehouse"] == {
            "last_success_at": succeeded_at.isoformat(),
            "consecutive_failures": failures,
            "degraded": failures == 3,
        }
    world.hand.path.write_bytes(warehouse)
    run_and_tick(world)
    assert hook.titles == [
        "ingestion failed",
        "ingestion is degraded: warehouse has failed 3 or more runs in a row",
        "ingestion runs again",
    ]
    assert not json.loads(world.cli("status", "--json").stdout)["sources"]["warehouse"]["degraded"]


@pytest.mark.slow
def test_silence_turns_stale_and_only_a_complete_current_run_ends_it(world, hook):
    heartbeat = Webhook(world)
    world.given["heartbeat_url"] = heartbeat.http_url + "/{layer}"
    assert "No current run" in one_error(world.cli("status"))
    run_and_tick(world)
    # A repeat adds no row, and is still a complete run.
    world.now += 23 * HOUR
    run_and_tick(world)
    world.now += 25 * HOUR
    status = world.cli("status", "--json")
    assert (status.returncode, json.loads(status.stdout)["layers"]["ingestion"]["bq_uuid"]) == (0, 3)

    world.now += HOUR
    run_and_tick(world, "--rfc", "healthy1")
    world.tick()
    assert [state["faltantes_ahora"] for state in world.table("consistencia_estado")] == [None]
    assert "ingestion is stale" in one_error(world.cli("status"))
    run_and_tick(world)
    assert hook.titles == ["ingestion is stale: no complete run for 26 hours", "ingestion runs again"]
    assert [request.target.rpartition("/")[2] for request in heartbeat.requests] == ["ingestion"] * 3


def test_a_layer_that_has_never_worked_is_not_hidden_by_one_that_does(world, hook):
    world.run("source")
    world.serve().elk_fault = lambda request, reply: Reply.of({}, 401)
    for _ in range(3):
        world.cli("run", "ingestion")
    assert "Every run that needed elk has failed" in one_error(world.cli("status"))


def test_no_secret_is_anywhere_after_failing_runs(world, hook, caplog):
    secrets = {"elk_password": "pw-of-the-index", "syntage_api_key": "key-of-syntage"}
    world.serve().given |= {**secrets, "elk_username": "reader", "heartbeat_url": hook.http_url}
    world.given["alert_urls"] += f",unknown://{SECRET}"
    caplog.set_level("INFO")
    hook.failures_left = 1
    results = [world.cli("run", "ingestion")]
    world.elk_fault = lambda request, reply: Reply.of({"error": {"type": "echo", "reason": str(secrets)}}, 400)
    results += [world.cli(*command.split()) for command in ("run ingestion", "run source", "doctor", "status")]
    with patch("time.time", return_value=time.time() + 86400), pytest.raises(dg.Failure) as undelivered:
        world.tick()

    assert [result.returncode for result in results] == [0, 2, 2, 2, 2]
    assert ("answered 400" in hook.bodies[0], "echo" in results[1].stderr) == (True, True)
    said = [caplog.text, str(undelivered.value), *hook.bodies, *(one.stdout + one.stderr for one in results)]
    stored = [file.read_bytes() for file in world.folder.rglob("*") if file.is_file()]
    for secret in (*secrets.values(), SECRET):
        assert not [text for text in said if secret in text]
        assert not [content for content in stored if secret.encode() in content]


@pytest.fixture
def persistent(world):
    """Three persistent gaps, and a new one."""
    pipeline = world.start_pipeline()
    world.log(*(row(f"U{number}", "A") for number in range(3)))
    world.run()
    world.log(row("new", "A"))
    world.now += DAY
    world.cli("run", "ingestion")
    return pipeline


def launch(world, request):
    config = repair_jobs.ReprocessConfig(
        **{**request.run_config["ops"]["reprocess_gaps"]["config"], "canary_wait": 0.1}
    )
    outcomes = []
    Launcher(world.instance(), world.setup()).run_job("reprocess", config, outcomes.append)
    return outcomes[0]


@pytest.mark.slow
@pytest.mark.parametrize("settings", [{}, {"reprocess_apply": True, "reprocess_max": 2}])
def test_outside_its_limits_the_sensors_job_shows_each_plan_once(world, persistent, settings):
    world.given |= settings
    first = world.tick("reprocess_when_due")
    [request] = first.run_requests
    done = launch(world, request)
    assert (done.plan.messages, done.sent, persistent.messages) == (3, None, [])
    assert not world.tick("reprocess_when_due", first.cursor).run_requests
    assert not world.tick("verify_what_was_sent").run_requests

    world.now += DAY
    assert world.tick("reprocess_when_due", first.cursor).run_requests[0].run_key == request.run_key
    world.run()
    assert world.tick("reprocess_when_due").run_requests[0].run_key != request.run_key


@pytest.mark.slow
def test_a_pass_that_could_not_be_sent_is_tried_again_the_next_day_and_then_verified(world, persistent):
    world.given["reprocess_apply"], persistent.is_on = True, False
    [request] = world.tick("reprocess_when_due").run_requests
    with pytest.raises(Exception, match=re.escape("is the pipeline running?")):
        launch(world, request)
    world.now += timedelta(hours=5)
    assert "canaries that were sent today have not arrived" in world.tick("reprocess_when_due").skip_message

    world.now, persistent.is_on = world.now + DAY, True
    [again] = world.tick("reprocess_when_due").run_requests
    assert (again.run_key != request.run_key, launch(world, again).sent) == (True, 3)
    assert not world.tick("reprocess_when_due").run_requests
    verifying = world.tick("verify_what_was_sent")
    assert len(verifying.run_requests) == 1
    assert not world.tick("verify_what_was_sent", verifying.cursor).run_requests


def test_the_sensor_and_a_tick_in_its_home_tell_once_between_them_that_too_many_are_due(world, persistent, hook):
    world.given |= {"reprocess_apply": True, "reprocess_max": 2}
    world.tick()
    assert world.cli("tick").returncode == 1
    assert [title for title in hook.titles if "REPROCESS_MAX" in title] == [
        "3 gaps are due for repair, which is over REPROCESS_MAX"
    ]
