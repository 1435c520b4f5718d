"""A bad week, lived by commands whose home is deleted after each."""

import json
import shutil

from consistencia_assets_tests.support.servers import Reply
from consistencia_assets_tests.support.world import DAY, row

_STALE = "ingestion is stale: no complete run for 26 hours"
ALERTS = [
    "ingestion: 2 new gaps, 2 open",
    "ingestion: 2 more persistent gaps, 2 in all",
    "ingestion failed",
    _STALE,
    "ingestion is degraded: elk has failed 3 or more runs in a row",
    "ingestion runs again",
    "ingestion: the gaps that were reported are closed",
]


def expected(world, count=None):
    """The first so many, or all. A layer that has no schedule never turns stale."""
    return [title for title in ALERTS[:count] if title != _STALE or world.project.named("ingestion").schedule]


def in_a_new_home(world, *arguments, **environment):
    home = world.folder / "new-home"
    try:
        return world.cli(*arguments, CONSISTENCIA_HOME=str(home), **environment)
    finally:
        shutil.rmtree(home, ignore_errors=True)


def live(world, hook):
    """The world has ALERT_MIN=2, and its warehouse outside the home."""

    def day(exit_code, alerts):
        result = in_a_new_home(world, "run", "ingestion")
        assert (result.returncode, hook.titles) == (exit_code, expected(world, alerts)), result
        world.now += DAY

    day(0, 0)
    world.log(*(lost := [row("U", "A"), row("V", "A")]))
    day(1, 1)
    day(1, 2)
    world.elk_fault = lambda request, reply: Reply.of({}, 401)
    for alerts in (3, 4, 5):
        day(2, alerts)
    elk = json.loads(in_a_new_home(world, "status", "--json").stdout)["sources"]["elk"]
    assert (elk["consecutive_failures"], elk["degraded"]) == (3, True)
    world.elk_fault = lambda request, reply: reply
    day(1, 6)
    world.index(*lost)
    assert in_a_new_home(world, "verify").returncode == 0
