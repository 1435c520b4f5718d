"""An acknowledged gap is still counted, and raises no alarm."""

import json

import dagster as dg
import pytest

from consistencia_assets_tests.support.world import DAY, HEALTHY, one_error, row

REASON = "=cmd|'x'; DROP TABLE t; <b>[red]{a}@all"
LOST = "0a1b2c3d-0000-4000-8000-00000000000f"


@pytest.fixture
def world(world):
    world.with_healthy_invoices().log(row(LOST, "A"))
    world.run()
    return world


def exits(world, *commands):
    return [world.cli(*command.split()).returncode for command in commands]


@pytest.mark.slow
def test_it_causes_no_exit_1_alert_or_repair_until_its_date_passes(world, hook):
    pipeline = world.start_pipeline()
    typed = "{" + LOST.upper() + "}"
    assert world.cli("ack", typed, "--reason", REASON, "--until", "25 de julio de 2026", "--by", "ops").returncode == 0
    world.now += DAY

    assert (
        exits(world, "run ingestion", "run ingestion --dry-run", "status", "verify", "reprocess --publish") == [0] * 5
    )
    world.tick()
    assert (hook.titles, pipeline.sent_ids) == ([], [])
    status = json.loads(world.cli("status", "--json").stdout)
    assert [status["layers"]["ingestion"][name] for name in ("faltantes_uuid", "open_gaps", "acknowledged_gaps")] == [
        1,
        1,
        1,
    ]
    [told], [gap], [state] = status["acknowledged"], world.gaps(), world.table("consistencia_estado")
    assert (told["aceptado_por"], told["aceptado_hasta"], told["motivo"]) == (
        "ops",
        "2026-07-26T06:00:00+00:00",
        REASON,
    )
    assert (gap["estado"], gap["aceptado_por"], gap["motivo"], state["aceptados"]) == ("aceptado", "ops", REASON, 1)
    assert REASON in " ".join(world.cli("status").stdout.split())

    world.now += DAY
    assert exits(world, "run ingestion", "status") == [1, 1]
    world.tick()
    assert hook.titles == ["ingestion: 1 more persistent gap, 1 in all"]


@pytest.mark.slow
def test_it_hides_no_other_gap_and_undoing_it_alerts_again(world, hook):
    world.now += DAY
    world.log(row("other", "A"))
    world.cli("run", "ingestion")
    world.tick()
    world.cli("ack", LOST, "--reason", "known")
    world.now += DAY
    assert exits(world, "run ingestion", "run ingestion --dry-run") == [1, 1]
    world.tick()
    world.cli("ack", LOST, "--undo")
    world.tick()
    assert hook.titles == [f"ingestion: 1 more persistent gap, {size} in all" for size in (1, 1, 2)]


@pytest.mark.slow
def test_a_client_who_has_left_has_no_later_gaps_and_makes_no_run_incomplete(world, hook):
    world.given["alert_min"] = 2
    assert exits(world, "run source") == [2]
    assert exits(world, "ack --rfc A --reason left") == [0]
    world.tick()
    said = len(hook.titles)
    world.log(row("x", "A"), row("y", "A"))
    for _ in range(2):
        world.now += DAY
        assert exits(world, "run ingestion --dry-run", "run ingestion", "run source", "status") == [0] * 4
        world.tick()
    assert [title for title in hook.titles[said:] if "gap" in title] == []
    assert [gap["estado"] for gap in world.gaps()] == ["aceptado"] * 3

    assert "no acknowledgement of its own" in one_error(world.cli("ack", "x", "--undo"))
    assert exits(world, "ack --rfc a --undo", "run source", "run ingestion") == [0, 2, 1]


def test_a_gap_that_is_mended_still_closes_and_is_not_covered_when_lost_again(world):
    world.cli("ack", "--layer", "ingestion", "--reason", "all that is open now")
    assert [gap["estado"] for gap in world.gaps()] == ["aceptado"]
    world.index(row(LOST, "A"))
    assert world.verify().closed == 1
    world.cluster.create_index("invoices")
    world.index(*HEALTHY)
    world.run()
    assert [gap["estado"] for gap in world.gaps()] == ["abierto"]


def test_bad_input_writes_nothing(world, subtests):
    for arguments, complaint in [
        (f"{LOST[:-1]}e --reason x", f"No open gap has the key {LOST[:-1]}e. The nearest is {LOST}."),
        (f"{LOST} --layer source --reason x", "No run has been published"),
        ("--rfc HEALTHY11 --reason x", "The nearest is healthy1"),
        (f"{LOST} --rfc HEALTHY1 --reason x", "No open gap has the key"),
        (f"{LOST} --reason x --until 2026-07-23", "is in the past"),
        (f"{LOST} --reason x --until 08/09/2026", "more than one date"),
        (LOST, "Give a --reason"),
        ("--reason x", "Name a gap"),
        (f"{LOST} --undo", "no acknowledgement of its own"),
    ]:
        with subtests.test(arguments):
            assert complaint in one_error(world.cli("ack", *arguments.split()))
            assert world.table("faltantes_aceptaciones") == []


def test_a_comparisons_gap_is_acknowledged_from_the_launchpad(world):
    world.hand.execute("CREATE TABLE syntage.a AS SELECT 'K' AS k, 1 AS n UNION ALL SELECT 'k', 1")
    world.hand.execute("CREATE TABLE syntage.b AS SELECT 'k' AS k, 1 AS n")
    world.declare(
        "{layers: {}, comparisons: {rows: {source: {table: syntage.a}, target: {table: syntage.b}, key: [k, n]}}}"
    )
    assert exits(world, "run rows") == [1]
    assert 'The nearest is ["K","1"]' in one_error(world.cli("ack", '["k", 1]', "--reason", "x"))

    config = dg.RunConfig({"ack_gaps": {"config": {"record_keys": ['["K", 1]'], "reason": "a test row"}}})
    world.definitions().resolve_job_def("ack").execute_in_process(config, world.instance(), tags={"user": "on-call"})

    assert (exits(world, "run rows", "status"), world.gaps()[0]["aceptado_por"]) == ([0, 0], "on-call")


def test_an_undo_of_a_layer_says_to_name_its_acknowledged_group(world):
    assert "--group" not in one_error(world.cli("ack", "--layer", "ingestion", "--undo"))
    assert exits(world, "ack --group a --reason known") == [0]
    assert "name the group with --group" in one_error(world.cli("ack", "--layer", "ingestion", "--undo"))
