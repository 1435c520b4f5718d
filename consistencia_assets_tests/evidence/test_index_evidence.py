"""Collisions and pruning excuse an absence only where the index itself shows them."""

import json

import pytest

from consistencia_assets_tests.support.world import DAY, HOUR, MINUTE, NOW, one_error, row


@pytest.fixture
def world(world):
    return world.with_healthy_invoices()


def aged(days, count, rfc="A", apart=MINUTE):
    dates = [NOW - days * DAY - n * apart for n in range(count)]
    return [row(f"{rfc}{days}-{n}", rfc, issuedat=issued, load_dts=issued) for n, issued in enumerate(dates)]


def run(world, *arguments, **settings):
    result = world.cli("run", "ingestion", "--json", *arguments, **settings)
    summary = json.loads(result.stdout)
    return result.returncode, summary["faltantes_uuid"], summary["podados"]


def states(world):
    return sorted((gap["rfc"], gap["estado"]) for gap in world.table("faltantes_historial"))


@pytest.mark.slow
def test_an_invoice_between_two_dedicated_indices_is_needed_in_each(world):
    for name in ("invoices-a", "invoices-b"):
        world.cluster.create_index(name)
    world.log(row("U", "A"), row("U", "B"))
    world.run()
    world.cli("reindex", "A", "--apply")
    assert (run(world), states(world)) == ((1, 1, 0), [("a", "resuelto"), ("b", "abierto")])
    assert "Created 1" in world.cli("reindex", "B", "--apply").stdout
    assert run(world) == (0, 0, 0)


@pytest.mark.parametrize("lost", [1, 30])
def test_gaps_do_not_expire_in_an_index_that_is_never_pruned(world, lost):
    world.log(*aged(89, lost))
    world.run()
    world.now += 2 * DAY
    assert (world.cli("run", "ingestion").returncode, states(world)) == (1, [("a", "abierto")] * lost)
    world.cli("reindex", "A", "--apply")
    assert states(world) == [("a", "resuelto")] * lost


def test_a_gap_expires_when_the_index_prunes_the_others_of_its_age(either_world):
    world = either_world.with_healthy_invoices()
    young, others = dict(world.cluster.indices["invoices"].documents), aged(89, 30, "B")
    world.deliver(*others)
    world.log(*aged(89, 1))
    world.run()
    world.now += 2 * DAY
    world.cluster.indices["invoices"].documents = young
    assert (world.run().open_gaps, [gap["estado"] for gap in world.gaps("faltantes_historial")]) == (0, ["vencido"])


@pytest.mark.parametrize("apart", [0 * MINUTE, MINUTE, 12 * HOUR])
def test_old_losses_among_old_documents_are_missing(world, apart):
    old = aged(120, 100, apart=apart)
    world.log(*old, *aged(300, 500, "NEVER-HAD"))
    world.index(*(one for n, one in enumerate(old) if n % 20 != 19))
    assert run(world, WINDOW_DAYS="180") == (1, 5, 0)


@pytest.mark.parametrize("apart", [0 * MINUTE, MINUTE, 20 * HOUR])
def test_a_few_documents_written_again_do_not_hide_the_pruning(world, apart):
    old = aged(91, 100, apart=apart)
    world.log(*old)
    world.index(old[0], old[50], old[-2], old[-1])
    assert run(world, WINDOW_DAYS="180") == (0, 0, 96)


def test_the_oldest_hours_of_the_window_are_judged_by_the_days_before_it(world):
    world.log(*aged(90, 40, apart=2 * HOUR)[1:])
    assert run(world) == (0, 0, 1)


def test_the_gaps_of_other_clients_are_no_evidence_of_pruning(world):
    world.log(*aged(89, 3), *aged(89, 100, "B"))
    world.run()
    world.now += 2 * DAY
    assert "Created 3" in world.cli("reindex", "A", "--apply").stdout


def test_an_index_that_has_been_emptied_is_not_pruned(world):
    world.deliver(*aged(1, 300, "B", apart=12 * HOUR))
    world.log(*aged(89, 1))
    world.run()
    world.now += 2 * DAY
    world.cluster.indices["invoices"].documents = {}
    assert (world.cli("verify").returncode, states(world)) == (1, [("a", "abierto")])


def test_nor_is_an_outage_of_many_weeks(world):
    world.deliver(*aged(141, 100, apart=DAY))
    world.log(*aged(100, 40, "B", apart=DAY))
    assert run(world, WINDOW_DAYS="180") == (1, 40, 0)


def test_an_old_outage_is_not_pruning(world):
    world.deliver(*aged(121, 200, apart=3 * HOUR))
    world.log(*aged(120, 50, "B"))
    assert run(world, WINDOW_DAYS="180") == (1, 50, 0)


def test_an_index_that_keeps_its_history_is_not_pruned_because_the_others_are(world):
    world.cluster.create_index("invoices-big")
    kept = aged(120, 20, "BIG")
    world.log(*aged(120, 100), *kept)
    world.index(*kept[1:], into="invoices-big")
    assert run(world, WINDOW_DAYS="180") == (1, 1, 100)


def test_a_client_whose_old_invoices_are_all_lost_is_not_pruned_in_a_spot_check(world):
    world.deliver(*aged(120, 100))
    world.log(*aged(120, 10, "B"))
    assert run(world, "--rfc", "B", WINDOW_DAYS="180") == (1, 10, 0)


def test_a_window_that_is_wholly_pruned_has_no_result(world):
    world.log(*aged(120, 30))
    for only in ([], ["--rfc", "A"]):
        result = world.cli("run", "ingestion", "--from", "2026-03-01", "--to", "2026-04-01", *only)
        assert "has pruned, or never had, everything" in one_error(result)
    assert world.hand.tables("report") == []


@pytest.mark.slow
def test_a_retention_that_is_set_is_taken_at_its_word_and_the_changelogs_backfill_undoes_it(world):
    world.log(*aged(89, 1))
    for _ in range(2):
        world.cli("run", "ingestion", ELK_RETENTION_DAYS="90")
        world.now += 2 * DAY
    assert states(world) == [("a", "vencido")]
    assert run(world, "--from", "2026-01-01", "--to", "2026-07-28", ELK_RETENTION_DAYS="0") == (1, 1, 0)
    assert states(world) == [("a", "abierto"), ("a", "vencido")]


@pytest.mark.slow
@pytest.mark.parametrize("retention", ["", "90"])
def test_a_look_under_a_clock_that_is_months_ahead_is_harmless(world, retention):
    lost, ahead = row("U", "A"), (NOW + 150 * DAY).isoformat()
    world.given["elk_retention_days"] = retention
    world.log(lost)
    world.run()
    # Under that clock, a retention that is set has the gap expire.
    assert world.cli("verify", CONSISTENCIA_NOW=ahead).returncode == (0 if retention else 1)
    assert (world.cli("status").returncode, states(world)) == (1, [("a", "abierto")])
    assert "1 missing, 1 open gap" in world.cli("run", "ingestion").stdout
    world.index(lost)
    assert world.cli("verify").returncode == 0


@pytest.mark.slow
def test_a_run_under_such_a_clock_certifies_nothing_and_blocks_nothing(world):
    ahead, lost = (NOW + 60 * DAY).isoformat(), row("U", "A")
    world.run()
    world.log(lost)
    assert world.cli("run", "ingestion", CONSISTENCIA_NOW=ahead).returncode == 1
    world.now += 2 * DAY
    assert "stale" in one_error(world.cli("status"))
    assert [gap["dias"] for gap in world.table("faltantes_persistentes")] == [0]
    world.index(lost)
    assert (world.cli("run", "ingestion").returncode, world.cli("status").returncode) == (0, 0)


@pytest.mark.slow
def test_gaps_that_a_running_pipeline_always_drops_use_up_their_attempts(world):
    pipeline, bad = world.start_pipeline(), [row("U", "A"), row("V", "A")]
    world.log(*bad)
    world.run()
    pipeline.drops = {one["id"] for one in bad}
    for pipeline.is_on, passes, state in ((False, 4, "abierto"), (True, 3, "agotado")):
        for _ in range(passes):
            assert world.cli("reprocess", "--publish", "--canary-wait", "0.1").returncode == 2 * (not pipeline.is_on)
            world.now += 4 * HOUR
        world.cli("verify")
        assert states(world) == [("a", state)] * 2
