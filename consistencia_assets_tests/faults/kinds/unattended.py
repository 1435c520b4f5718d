"""Repairs that `tick` makes with nobody watching, each time perhaps from a new home."""

from consistencia_assets_tests.faults.kinds.fault import fault
from consistencia_assets_tests.faults.kinds.machine import QUERIES, lose_the_home
from consistencia_assets_tests.faults.oracle import DAY, HOUR, ORACLES
from consistencia_assets_tests.faults.saboteur import kill

_WITH_A_REPAIR = ("ingestion", "source", "buro")


def _persistent_losses(day, size):
    before = day.losses.open(day.layer)
    day.events.lose(day.layer, size)
    day.run_cleanly()
    if not ORACLES[day.layer].is_urgent:
        day.world.advance(DAY)
        day.run_cleanly()
    new = [loss for loss in day.losses.unacknowledged(day.layer) if loss not in before and loss.is_persistent]
    # A pipeline can bring back only what its own source still has.
    data = day.world.real
    fetchable = {*data.reports, *data.syntage, *(invoice["uuid"] for invoice in data.syntage.values())}
    return [loss for loss in new if loss.gap.tipo == "faltante" and loss.gap.key in fetchable]


def _tick(day, saboteur=None, **settings):
    if day.random.random() < 0.5:
        lose_the_home(day)
    settings = {"REPROCESS_APPLY": "true", **settings}
    return day.sending(
        "tick", "--canary-wait=0.1", saboteur=saboteur, settings=settings, may_alert_again=bool(saboteur)
    )


def _sent(day):
    return sum(map(len, day.messages()))


def _require_repaired(day, losses):
    result = _tick(day)
    left = [loss for loss in losses if loss in day.losses.open()]
    assert not left, f"not repaired: {left}, after {result.output}"


@fault(*_WITH_A_REPAIR)
def left_to_tick(day):
    _require_repaired(day, _persistent_losses(day, 3))


@fault(*_WITH_A_REPAIR)
def killed_in_a_tick(day):
    """If its canaries were recorded and never sent, new ones go the next day."""
    losses = _persistent_losses(day, 3)
    day.strike(kill, lambda saboteur: _tick(day, saboteur), 2 * QUERIES)
    day.world.advance(DAY + HOUR)
    _require_repaired(day, losses)


@fault(*_WITH_A_REPAIR)
def tick_may_not_send(day):
    """Repairs are switched off, or more are due than one day allows."""
    losses, before = _persistent_losses(day, 3), _sent(day)
    settings = day.random.choice([{"REPROCESS_APPLY": "false"}, {"REPROCESS_MAX": "1"}])
    result = _tick(day, **settings)
    # The other pipeline may have a single gap, which fits in the limit.
    assert _sent(day) - before <= int(settings.get("REPROCESS_MAX", 0)), f"sent more than was allowed: {result.output}"
    assert result.code == 1, f"exit {result.code} with something missing or different: {losses}"
