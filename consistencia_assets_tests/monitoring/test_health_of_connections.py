"""Two databases of one kind each have their own health."""

import json
import socket

import pytest

from consistencia_assets.tracking.ledgers import RUNS
from consistencia_assets_tests.support.world import MINUTE


def comparison(source, target):
    sides = {"source": {"connection": source, "table": "orders"}, "target": {"connection": target, "table": "orders"}}
    return {**sides, "key": "id"}


@pytest.fixture
def cli(world, shop):
    """SHOP_URL answers, and DOWN_URL leads to a port that refuses connections."""
    shop.execute("CREATE TABLE orders AS SELECT 1 AS id")
    closed = world.enter_context(socket.socket())
    closed.bind(("127.0.0.1", 0))
    urls = {"SHOP_URL": shop.url(), "DOWN_URL": f"postgresql://127.0.0.1:{closed.getsockname()[1]}/shop"}
    world.given["connections"] = urls
    comparisons = {"broken": comparison("SHOP_URL", "DOWN_URL"), "healthy": comparison("SHOP_URL", "SHOP_URL")}
    world.declare(json.dumps({"layers": {}, "comparisons": comparisons}))

    def run(*arguments):
        world.now += MINUTE
        return world.cli(*arguments, **urls)

    return run


def failures(cli):
    sources = json.loads(cli("status", "--json").stdout)["sources"]
    return {name: (row["consecutive_failures"], row["degraded"]) for name, row in sources.items()}


def test_a_database_that_answers_does_not_reset_the_failures_of_another(world, cli):
    assert [cli("run", "broken").returncode for _ in range(3)] == [2, 2, 2]
    assert failures(cli)["postgresql:SHOP_URL"] == (0, False)
    # Earlier releases stored the system that failed, and named its connection only in the error's text.
    world.hand.execute(f"UPDATE {world.settings.report_dataset}.{RUNS.name} SET details = '{{}}'")
    assert failures(cli)["postgresql:SHOP_URL"] == (0, False)
    assert cli("run", "broken", "healthy").returncode == 2
    expected = {
        "warehouse": (0, False),
        "postgresql": (4, True),
        "postgresql:DOWN_URL": (4, True),
        "postgresql:SHOP_URL": (0, False),
    }
    assert failures(cli) == expected
    assert "Every run that needed postgresql:DOWN_URL has failed" in cli("status").stderr
