"""`Repair` knows nothing of invoices: a declared comparison is repaired by a route that is written here."""

from contextlib import contextmanager
from dataclasses import replace
from datetime import timedelta

import pytest

from consistencia_assets.core.errors import BadRequest, ConsistenciaError, SystemFault
from consistencia_assets.tracking.repair.choice import Choice
from consistencia_assets.tracking.repair.repair import Repair
from consistencia_assets.tracking.repair.route import Route
from consistencia_assets_tests.support.world import DAY, HOUR, row

NO_WAIT, BRIEFLY = timedelta(0), timedelta(seconds=0.1)
ORDERS = "{source: {table: syntage.orders}, target: {table: syntage.copied}, key: id, group_by: shop}"


class Copier(Route):
    """A pipeline that copies the order which a message names."""

    def __init__(self, world):
        self.world, self.received = world, []
        self.is_on, self.refused = True, set()

    def messages(self, systems, marked):
        return [{"id": int(candidate.record_key)} for candidate, _ in marked]

    @contextmanager
    def connect(self, systems):
        yield lambda messages: [self._receive(message["id"]) for message in messages]

    def _receive(self, order):
        if order in self.refused:
            return SystemFault("file", "The queue is full.")
        self.received.append(order)
        if self.is_on:
            self.copy(order)
        return None

    def copy(self, order):
        with self.world.warehouse_lock():
            self.world.hand.execute(f"DELETE FROM syntage.copied WHERE id = {order}")
            self.world.hand.execute(f"INSERT INTO syntage.copied SELECT * FROM syntage.orders WHERE id = {order}")

    def repair(self):
        layers = [replace(one, repair=self) if one.name == "orders" else one for one in self.world.project.layers]
        return Repair(self.world.systems(), layers)


@pytest.fixture
def copier(world):
    """The copy lacks the orders 1 to 3, and has a wrong total for order 4."""
    world.hand.execute("""
        CREATE TABLE syntage.orders AS
        SELECT n AS id, IF(n < 3, 'north', 'south') AS shop, 10 AS total FROM generate_series(1, 9) AS orders(n);
        CREATE TABLE syntage.copied AS SELECT * FROM syntage.orders WHERE id > 3;
        UPDATE syntage.copied SET total = 11 WHERE id = 4""")
    world.given["persistence_days"] = 1
    world.declare(f"{{layers: {{}}, comparisons: {{orders: {ORDERS}}}}}")
    world.run("orders")
    return Copier(world)


def states(world):
    return {gap["clave"]: (gap["estado"], gap["intentos"]) for gap in world.gaps("faltantes_historial")}


def test_a_comparison_goes_from_a_plan_to_a_confirmed_repair(world, copier):
    plan = copier.repair().plan(Choice(), for_the_terminal=True).plan
    assert (list(plan.lines()), plan.sample.keys(), copier.received) == (["4 messages for 2 groups."], {"id"}, [])

    copier.copy(3)
    assert copier.repair().send(Choice(), BRIEFLY).sent == 3
    assert sorted(copier.received) == [1, 2, 4]
    # Only the canary has been looked up since it was sent.
    sent = ("en_reproceso", 1)
    assert states(world) == {"1": ("resuelto", 1), "2": sent, "3": ("resuelto", 0), "4": sent}
    assert world.verify().open_gaps == 0


def test_with_its_pipeline_off_each_pass_sends_one_new_canary_and_spends_no_attempt(world, copier):
    copier.is_on = False
    for _ in range(3):
        with pytest.raises(ConsistenciaError, match=r"1 of 1 canaries did not arrive .* \(the gap \w+\)"):
            copier.repair().send(Choice(), BRIEFLY)
    assert (copier.received, set(states(world).values())) == ([1, 2, 3], {("abierto", 0)})


def test_an_automatic_pass_keeps_to_the_daily_limit_and_waits_for_its_canary(world, copier):
    def automatic():
        return copier.repair().send(Choice(automatic=True), BRIEFLY)

    assert automatic().held_back == "not_applied"
    world.given |= {"reprocess_apply": True, "reprocess_max": 3}
    assert (automatic().held_back, copier.received) == ("over_the_limit", [])

    world.given["reprocess_max"], copier.is_on = 4, False
    with pytest.raises(ConsistenciaError, match="is the pipeline running"):
        automatic()
    assert automatic().held_back == "under_way"
    world.now += HOUR
    assert automatic().held_back == "canaries_missing"

    copier.is_on = True
    copier.copy(*copier.received)
    assert automatic().sent == 3


def test_a_gap_that_is_never_repaired_uses_up_its_attempts(world, copier):
    world.given["reprocess_apply"], copier.is_on = True, False
    sent = []
    for _ in range(4):
        sent.append(copier.repair().send(Choice(automatic=True), NO_WAIT).sent)
        world.now += DAY
    assert (sent, set(states(world).values())) == ([4, 4, 4, 0], {("agotado", 3)})


def test_only_the_chosen_group_is_sent_and_only_accepted_messages_are_attempts(world, copier):
    with pytest.raises(BadRequest, match="No run has seen a gap in a group"):
        copier.repair().send(Choice(groups=("sout",)), NO_WAIT)
    copier.refused = {3}
    with pytest.raises(SystemFault, match=r"The queue is full\. 1 of 2 were sent") as failed:
        copier.repair().send(Choice(groups=("south",)), NO_WAIT)
    assert (failed.value.system, copier.received) == ("file", [4])
    assert [attempts for _, (_, attempts) in sorted(states(world).items())] == [0, 0, 0, 1]


def test_one_pass_sends_each_layers_gaps_by_its_own_route(world, copier):
    world.declare(f"{{layers: {{ingestion: {{}}}}, comparisons: {{orders: {ORDERS}}}}}")
    pipeline = world.with_healthy_invoices().start_pipeline()
    world.log(row("U", "A"), row("V", "A"))
    world.run()
    assert copier.repair().send(Choice(), BRIEFLY).sent == 6
    assert (sorted(copier.received), sorted(pipeline.sent_ids)) == ([1, 2, 3, 4], ["id-u-a", "id-v-a"])
    assert world.verify().open_gaps == 0


def test_only_a_pipeline_with_more_gaps_than_a_whole_days_limit_needs_a_person(world, copier):
    world.declare(f"{{layers: {{ingestion: {{}}}}, comparisons: {{orders: {ORDERS}}}}}")
    pipeline = world.with_healthy_invoices().start_pipeline()
    world.log(row("U", "A"), row("V", "A"))
    world.run()
    world.given |= {"reprocess_apply": True, "reprocess_max": 3}
    assert copier.repair().due().over_the_limit == 4

    # The six gaps exceed the limit together, but each pipeline's fit in a day.
    world.given["reprocess_max"] = 4
    for _ in range(2):
        assert copier.repair().due().over_the_limit == 0
        copier.repair().send(Choice(automatic=True), BRIEFLY)
        world.now += DAY
    assert (len(copier.received), len(pipeline.sent_ids)) == (4, 2)


def test_a_pipeline_with_a_new_gap_each_day_does_not_use_up_the_limit_for_another(world, copier):
    world.declare(f"{{layers: {{ingestion: {{}}}}, comparisons: {{orders: {ORDERS}}}}}")
    pipeline = world.with_healthy_invoices().start_pipeline()
    world.given |= {"reprocess_apply": True, "reprocess_max": 4}
    for day in range(3):
        world.log(row(f"U{day}", "A"))
        world.run()
        copier.repair().send(Choice(automatic=True), BRIEFLY)
        world.now += DAY
    assert (len(copier.received), len(pipeline.sent_ids)) == (4, 3)
