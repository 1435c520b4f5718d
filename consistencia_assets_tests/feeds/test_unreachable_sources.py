"""A feed whose source, or a part of it, cannot be reached for a while."""

import adbc_driver_postgresql
import pytest

from consistencia_assets.compare.tables import sides
from consistencia_assets.core import retrying
from consistencia_assets.core.errors import SystemFault
from consistencia_assets_tests.support.cassandra import Keyspace, StandIn
from consistencia_assets_tests.support.clock import PausedClock
from consistencia_assets_tests.support.feeds import Fed, some


@pytest.mark.parametrize(
    ("job", "delay", "survives"),
    [("consistencia-feeds", 150, True), ("consistencia-feeds", 600, False), (None, 150, False)],
)
def test_only_a_cloud_run_job_waits_some_minutes_for_its_network(world, shop, monkeypatch, job, delay, survives):
    shop.execute("CREATE TABLE orders AS SELECT 1 AS id")
    clock, connect = PausedClock(world), adbc_driver_postgresql.connect
    monkeypatch.setattr(retrying, "_STARTED", clock())
    if job:
        monkeypatch.setenv("CLOUD_RUN_JOB", job)

    def connect_once_the_network_is_up(url):
        if clock() < delay:
            clock.sleep(30)
            raise TimeoutError("timeout expired")
        return connect(url)

    monkeypatch.setattr(adbc_driver_postgresql, "connect", connect_once_the_network_is_up)
    if survives:
        assert Fed(world).load().inserted == 1
    else:
        with pytest.raises(SystemFault, match="cannot be reached"):
            Fed(world).load()


@pytest.fixture
def crm(world):
    return Keyspace(world, world.enter_context(StandIn()))


def fill(crm, *rows):
    crm.create("leads", "id int, name text, seen int", "id", [(*row, row[0]) for row in rows])


def leads_of(world, crm):
    return Fed(world, f"source: {{connection: CRM_URL, table: {crm.name}.leads}}, key: id, cursor: seen", "leads")


@pytest.mark.parametrize("asks_by_key", [True, False])
def test_a_row_that_only_the_third_replica_has_is_not_marked_as_deleted(world, crm, monkeypatch, asks_by_key):
    if not asks_by_key:
        monkeypatch.setattr(sides, "MOST_KEYS_LOOKED_UP", 0)
    fill(crm, (1, "a"), (2, "b"), (3, "c"))
    (leads := leads_of(world, crm)).load()
    fill(crm, (3, "c"))
    crm.server.lag_at_quorum()
    crm.server.tables[crm.name, "leads"].insert({"id": (1).to_bytes(4), "name": b"a", "seen": (1).to_bytes(4)})
    assert (leads.prove(), leads.live("id")) == ({"surplus": 1}, [(1,), (3,)])


def test_while_a_replica_is_down_no_row_is_marked_as_deleted_and_the_rest_is_mended(world, crm):
    fill(crm, (1, "a"), (2, "b"), (3, "c"))
    (leads := leads_of(world, crm)).load()
    fill(crm, (1, "changed"), (3, "c"))
    crm.server.replicas_up = 2
    outcome = leads.run()
    assert (some(outcome.findings.mended), some(outcome.findings.counts.kinds)) == ({"different": 1}, {"surplus": 1})
    assert leads.live("id, name") == [(1, "changed"), (2, "b"), (3, "c")]
    assert outcome.needs_attention
    assert "No row was deleted from the copy" in " ".join(outcome.findings.counts.coverage.notes)
    crm.server.replicas_up = 3
    assert (leads.prove(), leads.live("id")) == ({"surplus": 1}, [(1,), (3,)])
