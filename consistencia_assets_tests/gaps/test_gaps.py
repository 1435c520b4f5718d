import pytest

from consistencia_assets.tracking.layers import life_cycle
from consistencia_assets.tracking.layers.layer import gaps_of
from consistencia_assets_tests.support.world import DAY, HOUR, MINUTE, NOW, row

LOST = row("U", "A")


@pytest.fixture
def world(world):
    return world.with_healthy_invoices()


def states(world, *columns):
    return [tuple(gap[name] for name in columns) for gap in world.gaps("faltantes_historial")]


def test_runs_on_one_day_in_mexico_city_count_as_one(world):
    world.log(LOST)
    world.run()
    # 19:05 there, and tomorrow in UTC.
    world.now += 15 * HOUR
    world.run(now=True)
    assert states(world, "dias", "persistente", "first_seen", "last_seen") == [(1, False, NOW, world.now)]


@pytest.mark.parametrize(("days", "hours"), [(2, (1, 19, 20)), (3, (1, 25, 39, 40))])
def test_passing_midnight_is_not_persistence_and_each_further_day_takes_20_hours(world, days, hours):
    world.given["persistence_days"] = days
    world.log(LOST)
    # 23:01 in Mexico City. The last run repeats the one before it, on the same date.
    first, seen = NOW + 18 * HOUR + 56 * MINUTE, []
    for later in (0, *hours):
        world.now = first + later * HOUR
        appended = world.run().appended
        [counts] = gaps_of(world.systems(), world.project.layers).counts().by_layer()
        seen.append((counts["persistentes"], counts["persistentes_alguna_vez"]))
    assert (appended, seen) == (False, [*[(0, 0)] * len(hours), (1, 1)])


def test_a_gap_lives_from_friday_to_its_repair_and_a_second_loss_is_another(either_world):
    world = either_world.with_healthy_invoices()
    world.log(LOST)
    world.run()
    world.now += 3 * DAY
    world.run()
    [gap] = world.gaps()
    assert (gap["layer"], gap["rfc"], gap["uuid"], gap["id"]) == ("ingestion", "a", "u", LOST["id"])
    assert (gap["dias"], gap["persistente"], gap["intentos"], gap["estado"]) == (2, True, 0, "abierto")

    documents = dict(world.cluster.indices["invoices"].documents)
    world.index(LOST)
    world.verify()
    world.now += MINUTE
    world.cluster.indices["invoices"].documents = documents
    world.run()
    assert sorted(states(world, "estado", "dias", "closed_at")) == [
        ("abierto", 1, None),
        ("resuelto", 2, NOW + 3 * DAY),
    ]


def test_the_same_window_on_another_day_counts_that_day_without_new_report_rows(world):
    world.log(LOST)
    world.run()
    world.now += 23 * HOUR
    assert not world.run().appended
    assert states(world, "dias") == [(2,)]


def test_absence_from_a_later_run_closes_nothing(world):
    issued = NOW + 4 * HOUR
    world.log(row("U", "A", issuedat=issued, load_dts=issued))
    world.now += 12 * HOUR
    assert world.run(now=True).summary["faltantes_uuid"] == 1
    world.now += MINUTE
    plain = world.run()
    assert (plain.summary["faltantes_uuid"], plain.open_gaps, states(world, "estado")) == (0, 1, [("abierto",)])

    world.index(row("U", "A", issuedat=issued))
    assert world.run().open_gaps == 0


def test_a_backfill_opens_gaps_and_closes_none(world):
    world.log(LOST)
    assert world.run(rfcs=("a",)).open_gaps == 1
    world.index(LOST)
    assert world.run(rfcs=("a",)).open_gaps == 1
    assert world.run().open_gaps == 0


@pytest.mark.parametrize(("retention", "state"), [(90, "vencido"), (0, "abierto")])
def test_a_gap_that_passes_the_retention_is_never_resolved(world, retention, state):
    world.given["elk_retention_days"] = retention
    world.log(row("U", "A", issuedat=NOW - 89 * DAY))
    for _ in range(3):
        world.run()
        world.now += DAY
    assert states(world, "estado") == [(state,)]
    assert len(world.gaps()) == (state == "abierto")


def test_a_document_under_the_other_party_closes_both_gaps(world):
    world.log(LOST, row("U", "B"))
    world.run()
    world.index(LOST)
    assert world.verify().closed == 2


def test_a_look_that_still_misses_adds_no_day(world):
    world.log(LOST)
    world.run()
    world.now += DAY
    before = world.row_counts()
    assert world.verify().open_gaps == 1
    assert (world.row_counts(), states(world, "dias")) == (before, [(1,)])


def test_findings_published_late_do_not_reopen_what_has_arrived_since(world):
    world.log(LOST)
    world.run()
    late = world.find(now=True)
    world.now += MINUTE
    world.index(LOST)
    world.verify()
    life_cycle.publish(*late)
    assert states(world, "estado") == [("resuelto",)]


def test_what_arrives_in_either_sink_during_a_run_is_not_a_finding(world):
    world.serve().log(LOST)
    world.index(row("V", "A"))

    def arriving_after_the_listing(request, reply):
        if request.method == "DELETE":
            world.index(LOST)
            world.log(row("V", "A"))
        return reply

    world.elk_fault = arriving_after_the_listing
    summary = world.run().summary
    assert (summary["faltantes_uuid"], summary["excedente_elk"], summary["presentes"]) == (0, 0, 4)
