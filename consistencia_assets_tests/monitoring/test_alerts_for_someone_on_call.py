"""Alerts from real runs and ledgers. The runs skip Dagster and the command line, which other files cover."""

import json
import shutil
import socket
import uuid
from contextlib import closing, suppress
from datetime import timedelta

import pytest

from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.core.run import Request
from consistencia_assets.tracking.alerts.sending import Occasion, send_alerts
from consistencia_assets.tracking.health import read_health
from consistencia_assets.tracking.layers import life_cycle
from consistencia_assets.tracking.runs.attempt import Attempt
from consistencia_assets_tests.support.world import DAY, HEALTHY, HOUR, ISSUED, MINUTE, NOW, RUNS, World, row


@pytest.fixture
def world(tmp_path):
    with World(tmp_path, duckdb_path=tmp_path / "warehouse.duckdb", alert_min=20) as made:
        yield made.with_healthy_invoices()


def alert(world, **occasion):
    """From a new home. Returns the titles."""
    shutil.rmtree(world.settings.consistencia_home, ignore_errors=True)
    with closing(world.connect()) as systems:
        done = send_alerts(systems, Occasion(world.project.layers, **occasion), timedelta(0))
    assert not done.is_partial
    return [one.title.removeprefix("consistencia: ") for one in done.messages]


def lose(world, count):
    world.log(*(lost := [row(str(uuid.uuid4()), "A") for _ in range(count)]))
    return lost


def mass_loss(world):
    return read_health(world.systems(), world.project.layers).layers[0].mass_loss


def test_a_steady_loss_is_told_whenever_alert_min_open_gaps_are_untold(world, hook):
    seen = []
    for _ in range(4):
        lose(world, 15)
        world.run()
        seen.append((alert(world), mass_loss(world)))
        world.now += HOUR
    assert seen == [
        ([], 0),
        (["ingestion: 30 new gaps, 30 open"], 30),
        ([], 45),
        (["ingestion: 30 new gaps, 60 open"], 60),
    ]
    assert hook.bodies[1].splitlines()[1:] == [
        "Worst RFCs: a (30)",
        "",
        "Open now: 60 gaps in ingestion.",
        "Next: consistencia investigate --layer ingestion",
    ]
    world.now += 7 * DAY
    assert [alert(world), alert(world)] == [["ingestion: 60 gaps still open"], []]


def test_untold_gaps_that_have_closed_do_not_count_towards_alert_min(world, hook):
    lose(world, 20)
    for _ in range(3):
        lost = lose(world, 15)
        world.run()
        alert(world)
        world.index(*lost[5:])
    assert hook.titles == ["ingestion: 35 new gaps, 35 open", "ingestion: 20 new gaps, 45 open"]


def as_format_2(world):
    """Takes out of the ledgers what format 2 did not store."""
    world.hand.execute("ALTER TABLE report.faltantes_avistamientos DROP COLUMN formato")
    for stored in world.table("consistencia_alertas"):
        state = json.loads(stored["state"])
        for name in ("error", "degraded", "reported_runs", "cause_of_gaps", "reported_at"):
            del state["said"][name]
        which = f"subject = '{stored['subject']}' AND secuencia = {stored['secuencia']}"
        world.hand.execute(f"UPDATE report.consistencia_alertas SET state = '{json.dumps(state)}' WHERE {which}")


@pytest.mark.parametrize(("unheard", "expected"), [(1, []), (20, ["ingestion: 20 new gaps, 45 open"])])
def test_a_mass_loss_that_format_2_told_is_not_repeated_and_one_that_it_did_not_is_told(world, hook, unheard, expected):
    lose(world, 25)
    world.run()
    alert(world)
    lose(world, unheard)
    world.run()
    as_format_2(world)
    assert [alert(world), alert(world)] == [expected, []]
    untold = 0 if expected else unheard
    lose(world, 20 - untold)
    world.run()
    assert alert(world) == [f"ingestion: 20 new gaps, {45 + unheard - untold} open"]


def test_a_gap_that_midnight_made_persistent_under_format_2_stays_so_and_is_not_told_again(world, hook):
    lose(world, 1)
    for hours in (19, 20):
        world.now = NOW + hours * HOUR
        world.run()
    world.hand.execute("UPDATE report.faltantes_avistamientos SET formato = NULL")
    assert alert(world) == ["ingestion: 1 more persistent gap, 1 in all"]
    as_format_2(world)
    for hours in (1, 24):
        world.now += hours * HOUR
        world.run()
        assert (alert(world), world.gaps()[0]["persistente"]) == ([], True)


def fail(world, layer):
    with closing(world.connect()) as systems, suppress(ConsistenciaError):
        run = layer.open_run(str(uuid.uuid4()), Request(), systems.settings)
        with Attempt(systems, layer.name, run.id, run).recorded() as attempt, attempt.step():
            life_cycle.run_layer(layer, systems, run)


def test_one_cause_that_fails_25_feeds_is_one_paragraph_of_one_message(world, hook):
    names = [f"feed_{letter}" for letter in "abcdefghijklmnopqrstuvwxy"]
    feeds = {name: {"source": {"connection": "SHOP_URL", "table": name}} for name in names}
    feeds["other"] = {"source": {"connection": "OTHER_URL", "table": "other"}}
    feeds = {name: {**feed, "target": f"raw.{name}", "key": "id"} for name, feed in feeds.items()}
    world.declare(json.dumps({"layers": {}, "feeds": feeds}))
    # This port refuses connections, and OTHER_URL is not set.
    closed = world.enter_context(socket.socket())
    closed.bind(("127.0.0.1", 0))
    world.given["connections"] = {"SHOP_URL": f"postgresql://127.0.0.1:{closed.getsockname()[1]}/shop"}
    for feed in world.project.feeds:
        fail(world, feed)
        world.now += MINUTE
    assert (len(world.table(RUNS)), alert(world)) == (26, ["25 feeds failed", "other failed"])
    paragraph, step = hook.bodies[0].split("\n\n")
    assert paragraph.splitlines()[1] == f"They are {', '.join(names)}."
    assert (paragraph.count("Cannot connect to PostgreSQL"), paragraph.count("postgresql is degraded")) == (1, 1)
    assert step == "Next: consistencia doctor, then consistencia run --feeds"

    # They turn stale a minute apart.
    world.now += 26 * HOUR
    assert [len(alert(world, stale=names[:count])) for count in (1, 2, 3)] == [1, 0, 0]
    world.now += 2 * HOUR
    assert alert(world, stale=names) == ["24 feeds are stale"]


def test_a_stalled_model_is_told_with_the_time_when_it_last_advanced(world, hook):
    world.given["alert_min"], world.now = 2, NOW + 5 * HOUR
    newest, hole = row("N", "A", load_dts=ISSUED + DAY), row("hole", "A")
    world.model(*HEALTHY, newest)
    world.log(newest, hole, row("not due", "A", load_dts=NOW))
    assert world.run("transform").cause_of_gaps is None

    # An event that is delivered again must not pass for an advance.
    world.log(row("U", "A", load_dts=ISSUED + 2 * DAY), {**newest, "load_dts": ISSUED + 3 * DAY})
    stalled = "it last advanced at 2026-07-15 04:05 Mexico City"
    assert stalled in " ".join(world.cli("run", "transform").stdout.split())
    [body] = hook.bodies
    assert (stalled in body, body.splitlines()[-1]) == (
        True,
        "Next: get dbt to build the model again, then consistencia verify",
    )
