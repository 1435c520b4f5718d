"""What comes between a loss and its alert."""

import io
from contextlib import redirect_stderr, redirect_stdout
from unittest.mock import patch

from consistencia_assets_tests.faults.commands import machine_clock_at
from consistencia_assets_tests.faults.kinds.fault import WITH_GAPS, fault
from consistencia_assets_tests.faults.kinds.machine import kill_at, lose_the_home
from consistencia_assets_tests.faults.losses import local_date
from consistencia_assets_tests.faults.oracle import DAY, HOUR
from consistencia_assets_tests.faults.saboteur import kill
from consistencia_assets_tests.faults.world import ALERT_MIN


@fault(*WITH_GAPS)
def killed_before_it_alerts(day):
    """The sensor or the next run must speak for it, from whatever home."""
    day.events.lose(day.layer, ALERT_MIN)
    kill_at(day, day.random.choice(["alert_states", "by_group"]))
    if day.random.random() < 0.5:
        lose_the_home(day)
    if day.random.random() < 0.4:
        world = day.world
        settings = patch.dict(world.given, connections=world.connections)
        with machine_clock_at(world.now), settings, redirect_stdout(io.StringIO()), redirect_stderr(io.StringIO()):
            world.tick()
        day.promises.alerts.hear(may_come_again=False)
        day.promises.alerts.require_all_told(day.layer)


@fault(*WITH_GAPS)
def killed_before_it_records_an_alert(day):
    day.events.lose(day.layer, ALERT_MIN)
    kill_at(day, "into consistencia_alertas", may_alert_again=True)


@fault(*WITH_GAPS)
def webhook_down(day):
    day.events.lose(day.layer, ALERT_MIN)
    day.world.webhook.failures_left = 99
    day.command()
    assert day.world.webhook.failures_left < 99, "not alerted: the webhook was never tried"
    day.world.webhook.failures_left = 0
    if day.random.random() < 0.5:
        lose_the_home(day)


@fault(*WITH_GAPS)
def steady_loss_past_midnight(day):
    """No run finds enough for an alert by itself, and none is long enough after the first for persistence."""
    day.world.advance(13 * HOUR)
    for _ in range(3):
        day.events.lose(day.layer, ALERT_MIN - 1)
        day.run_cleanly()
        day.world.advance(HOUR)


@fault(*WITH_GAPS)
def acknowledgement_ends(day):
    """It is undone, or its last day passes."""
    day.open_a_gap()
    scope = {name: value for name, value in day.some_acknowledgement().items() if name != "until"}
    day.acknowledge({**scope, "until": local_date(day.world.now)})
    if day.random.random() < 0.5:
        day.acknowledge({**scope, "undo": True})
    else:
        day.command()
        day.world.advance(DAY)


@fault(*WITH_GAPS)
def killed_in_an_acknowledgement(day):
    day.open_a_gap()
    what = day.some_acknowledgement()
    day.strike(kill, lambda saboteur: day.acknowledge(what, saboteur), 10)
    day.events.damage(day.layer)
