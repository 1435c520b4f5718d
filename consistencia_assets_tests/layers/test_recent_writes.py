"""An outage loses what was written during it, whenever it was issued."""

from decimal import Decimal
from random import Random

import httpx
import pytest
from hypothesis import given, settings

from consistencia_assets_tests.layers.random_records import seeds
from consistencia_assets_tests.support.world import DAY, HOUR, MINUTE, NOW, World, counts, invoice, invoice_of

LAYERS = ("ingestion", "source", "transform")
# 09:05 in Mexico City, when all three layers are due.
MORNING = NOW + 5 * HOUR
SOUND = (invoice("s1", "SOUND"), invoice("s2", "SOUND"))


def written(uuid, rfc, days_old, at, **fields):
    """An invoice of that age, as Syntage and the log have it when it is written `at` that time."""
    times = {"issuedat": MORNING - days_old * DAY, "createdat": at, "updatedat": at, "load_dts": at}
    return invoice(uuid, rfc, **times | fields)


def of_its_time(uuid, rfc, days_old):
    return written(uuid, rfc, days_old, MORNING - days_old * DAY)


def cancelled(one, at):
    return {**one, "status": "CANCELADO", "updatedat": at, "load_dts": at}


def history(rfc, at, days=range(5, 365, 10)):
    return [written(f"{rfc}{age}", rfc, age, at) for age in days]


def gaps(world, layer=None):
    return {(gap["id"], gap["tipo"]) for gap in world.gaps() if layer in (None, gap["layer"])}


def missing(invoices):
    return {(one["id"], "faltante") for one in invoices}


@pytest.fixture(autouse=True)
def _morning(request):
    for name in {"world", "either_world"} & set(request.fixturenames):
        world = request.getfixturevalue(name).with_values()
        world.now = MORNING
        world.deliver(*SOUND)


@pytest.mark.parametrize("retention", ["", "400"])
def test_a_new_clients_year_that_the_index_lost_is_all_missing(world, retention):
    world.given["elk_retention_days"] = retention
    world.deliver(*(of_its_time(f"old{age}", "SOUND", age) for age in range(20, 400, 20)))
    lost = history("NEW", MORNING - DAY, range(2, 365))
    world.log(*lost)

    result = world.cli("run", "ingestion")

    assert (result.returncode, gaps(world)) == (1, missing(lost))
    said = " ".join(result.stdout.split())
    assert "and those of any other date that were written since 2026-07-17 09:05 Mexico City." in said
    assert "363 missing, 0 with a wrong value (274 outside the window)" in said
    [detail] = world.table("invoices_ingestion_consistency_detail", "rfc = 'new'")
    outside = {"fuera_de_ventana": 274, "faltantes_fuera_de_ventana": 274}
    assert counts(detail) == {"bq_uuid": 89, "faltantes": 89, **outside}
    [summary] = world.table("invoices_ingestion_consistency_summary")
    assert (summary["faltantes_uuid"], summary["faltantes_uuid_aprox"]) == (89, 89)

    world.now += 10 * DAY
    assert world.run().open_gaps == len(lost)


def test_an_old_invoice_that_is_written_again_at_a_pruned_age_is_not_missing(world):
    old = [of_its_time(f"old{age}", "A", age) for age in (*range(91, 500, 3), 2000)]
    world.log(*old, *(cancelled(one, MORNING - DAY) for one in (old[20], old[-2], old[-1])))
    world.log(*history("NEW", MORNING - DAY, [100, 200, 3000]))
    outcome = world.run()
    assert (outcome.open_gaps, outcome.summary["fuera_de_ventana"]) == (0, 6)
    assert outcome.summary["podados_fuera_de_ventana"] == 6


def test_an_index_that_never_had_the_older_history_still_owes_what_is_written_to_it(world):
    world.log(*(of_its_time(f"old{age}", "A", age) for age in range(91, 800)))
    world.deliver(*history("EARLIER", MORNING - 30 * DAY, range(5, 400, 5)))
    world.log(*(lost := history("NEW", MORNING - DAY)))
    for _ in range(2):
        world.run()
        assert gaps(world) == missing(lost)
        world.now += DAY


def test_a_backfill_finds_a_large_clients_history_that_was_lost_weeks_ago(world):
    world.deliver(*(of_its_time(f"kept{age}", "A", age) for age in range(2, 400, 2)))
    world.deliver(*(of_its_time(f"young{n}", "A", 10) for n in range(100)))
    world.log(*(lost := history("NEW", MORNING - 20 * DAY, range(21, 365))))
    world.log(*(also_lost := history("OTHER", MORNING - 20 * DAY, range(91, 365))))
    world.run(start=NOW - 400 * DAY, end=NOW)
    assert gaps(world) == missing(lost + also_lost)


def test_a_lost_history_that_is_older_than_all_else_is_no_evidence_of_its_own_pruning(world):
    world.deliver(*(of_its_time(f"kept{age}-{n}", "A", age) for age in range(1, 120) for n in range(2)))
    world.log(*(lost := history("NEW", MORNING - 20 * DAY, range(91, 365))))
    assert (world.run(start=NOW - 400 * DAY, end=NOW).summary["podados"], gaps(world)) == (0, missing(lost))


def test_one_old_loss_is_found_among_invoices_of_pruned_ages(world):
    world.deliver(*(of_its_time(f"kept{age}", "A", age) for age in range(10, 400, 2)))
    pruned = [of_its_time(f"pruned{age}", "A", age) for age in range(401, 900, 2)]
    world.log(*pruned, cancelled(pruned[100], MORNING - DAY), lost := written("lost", "A", 200, MORNING - DAY))
    assert (world.run().summary["podados_fuera_de_ventana"], gaps(world)) == (1, missing([lost]))


def test_pruning_in_the_shared_index_does_not_excuse_an_older_loss_in_an_index_that_keeps_its_history(world):
    rfc, own_index = "AAA010101AA1", "invoices-aaa010101aa1"
    pruned = [of_its_time(f"pruned{age}-{n}", "A", age) for age in range(91, 340) for n in range(2)]
    kept = [of_its_time(f"kept{age}", rfc, age) for age in range(300, 330)]
    world.cluster.create_index(own_index)
    world.index(*kept, into=own_index)
    world.log(*pruned, *kept, cancelled(pruned[20], MORNING - DAY), lost := written("lost", rfc, 310, MORNING - DAY))
    assert (world.run().summary["podados_fuera_de_ventana"], gaps(world)) == (1, missing([lost]))


def test_a_lost_cancellation_of_an_old_invoice_is_a_gap_on_each_arrow(either_world):
    world, old = either_world, [of_its_time(name, "A", 150) for name in ("ingestion", "source", "transform")]
    world.deliver(*old)
    later = {one["uuid"]: cancelled(one, MORNING - 30 * HOUR) for one in old}
    for one in later.values():
        world.syntage.change(invoice_of(one))
    world.log(later["ingestion"], later["transform"])
    world.index(later["transform"])
    world.model(*SOUND, later["ingestion"], *old[1:])

    for layer in LAYERS:
        outcome = world.run(layer)
        assert (outcome.summary["diferentes"], outcome.summary["diferentes_fuera_de_ventana"]) == (0, 1)
        assert {rfc: row["cuadra"] for rfc, row in world.detail(outcome).items()} == {"a": False, "sound": True}
    assert {(gap["layer"], gap["id"], gap["columnas"]) for gap in world.gaps()} == {
        (layer, later[layer]["id"], "status") for layer in LAYERS
    }
    assert "nothing at all" not in world.cli("investigate").stdout


def lose_old_invoices(world, layer, *names):
    """Their gaps are open, and no later run counts them as recent writes. Returns them, and a writer of the copy."""
    lost = [written(name, "SOUND", 150, MORNING - 2 * DAY) for name in names]
    (world.issue if layer == "source" else world.log)(*lost)
    world.model(*SOUND)
    assert world.run(layer).open_gaps == len(lost)
    world.now += DAY
    copies = {"source": world.log, "ingestion": world.index, "transform": lambda *rows: world.model(*SOUND, *rows)}
    return lost, copies[layer]


@pytest.mark.parametrize(
    "layer", ["source", *(pytest.param(layer, marks=pytest.mark.slow) for layer in ("ingestion", "transform"))]
)
def test_an_old_invoice_that_arrives_wrong_is_a_wrong_value_at_any_look(either_world, layer):
    world = either_world
    (right, by_verify, by_a_run), copy = lose_old_invoices(world, layer, "right", "by verify", "by a run")
    copy(right, wrong := {**by_verify, "total": Decimal(1)})
    world.verify()
    assert gaps(world) == {(by_verify["id"], "diferente"), *missing([by_a_run])}

    copy(right, wrong, {**by_a_run, "status": "CANCELADO"})
    outcome = world.run(layer)
    assert (outcome.open_gaps, outcome.findings.found) == (2, 0)
    assert {(gap["uuid"], gap["tipo"], gap["columnas"], gap["issuedat"]) for gap in world.gaps()} == {
        ("by verify", "diferente", "total", right["issuedat"]),
        ("by a run", "diferente", "status", right["issuedat"]),
    }


@pytest.mark.parametrize("layer", ["ingestion", pytest.param("source", marks=pytest.mark.slow)])
def test_an_arrival_whose_difference_is_still_settling_keeps_its_gap(world, layer):
    [lost], copy = lose_old_invoices(world, layer, "lost")
    copy(cancelled(lost, world.now - HOUR))
    world.verify()
    assert gaps(world) == missing([lost])
    world.now += 6 * HOUR
    world.verify()
    assert gaps(world) == {(lost["id"], "diferente")}


@pytest.mark.slow
def test_an_arrival_is_judged_by_the_logs_latest_row_though_that_has_another_date(world):
    [lost], copy = lose_old_invoices(world, "ingestion", "lost")
    world.log(later := cancelled(lost, MORNING + HOUR) | {"issuedat": MORNING - 160 * DAY})
    copy(later)
    assert world.verify().open_gaps == 0


def test_removing_the_right_copy_of_a_doubled_old_row_leaves_a_wrong_value(world):
    old = of_its_time("old", "A", 200)
    world.log(old, later := cancelled(old, MORNING - 30 * DAY))
    world.model(*SOUND, old, later)
    world.run("transform")
    world.model(*SOUND, old)
    world.verify()
    assert gaps(world) == {(old["id"], "diferente")}


@pytest.mark.slow
def test_many_arrivals_of_one_client_are_compared_by_a_listing_and_none_closes_unread(world):
    lost, copy = lose_old_invoices(world, "source", *(f"u{n}" for n in range(60)))
    copy({**lost[0], "total": Decimal(1)}, *lost[1:])
    world.syntage_fault = lambda request: httpx.Response(400) if "/invoices" in request.url.path else None
    assert world.verify().open_gaps == 60
    world.syntage_fault, world.syntage_requests = lambda request: None, []
    world.verify()
    # The directory, the count and one page.
    assert (gaps(world), len(world.syntage_requests)) == ({(lost[0]["id"], "diferente")}, 3)


@pytest.mark.parametrize("method", ["ids", "counts"])
def test_old_invoices_that_syntage_has_just_extracted_cost_one_more_request_for_each_rfc(world, method):
    world.given["source_method"] = method
    world.deliver(of_its_time("dormant", "DORMANT", 200))
    world.issue(of_its_time("lost long ago", "DORMANT", 201))
    world.issue(*(lost := [written(f"u{n}", "SOUND", 365, MORNING - 7 * HOUR) for n in range(30)]))

    outcome = world.run("source")

    assert gaps(world) == missing(lost)
    in_window = {"bq_count": 2, "syntage_count": 2}
    assert counts(world.detail(outcome)["sound"]) == {
        **in_window,
        "fuera_de_ventana": 30,
        "faltantes_fuera_de_ventana": 30,
    }
    assert len([one for one in world.syntage_requests if one.url.path.endswith("/invoices")]) == 2 * 2


def test_counts_still_judge_the_recent_writes_of_the_window_and_the_report_says_what_they_leave(world):
    world.given["source_method"] = "counts"
    changed, replayed = (cancelled(one, MORNING - DAY) for one in SOUND)
    for one in (changed, replayed):
        world.syntage.change(invoice_of(one))
    world.log({**SOUND[1], "load_dts": MORNING - HOUR}, invoice("surplus", "SOUND"))
    world.issue(lost := written("lost", "SOUND", 5, MORNING - DAY))

    detail = world.detail(world.run("source"))["sound"]

    assert (detail["metodo"], detail["faltantes"], detail["diferentes"]) == ("conteo", 1, 2)
    assert gaps(world) == {(changed["id"], "diferente"), (replayed["id"], "diferente"), *missing([lost])}
    told = " ".join(world.cli("investigate", "--since", "2026-07-23", "--layer", "source").stdout.split())
    assert ("For 1 client, some checks only counted" in told, "within the limits given" in told) == (True, True)


def test_a_client_of_whom_nothing_ever_arrived_is_listed_at_every_date(world):
    world.issue(*(lost := [of_its_time(f"u{age}", "NEVER", age) for age in (100, 1000)]))
    world.deliver(of_its_time("old", "DORMANT", 200))
    for _ in range(2):
        outcome = world.run("source")
        assert (world.detail(outcome)["never"]["cuadra"], gaps(world)) == (False, missing(lost))
        assert outcome.findings.coverage("UTC").endswith("Of 1 new client, every date was covered.")
        world.now += DAY


@pytest.mark.parametrize("method", ["ids", "counts"])
def test_a_creation_is_found_where_syntage_gives_no_updatedat(world, method):
    world.given["source_method"] = method
    world.deliver(invoice("never changed", "B", updatedat=None))
    world.issue(lost := written("lost", "SOUND", 365, MORNING - DAY, updatedat=None))
    world.run("source")
    assert gaps(world) == missing([lost])


def test_a_filter_on_updatedat_that_is_ignored_certifies_nothing(world):
    def ignoring(request):
        url = request.url.copy_remove_param("updatedAt[after]")
        return world.syntage.answer(httpx.Request("GET", url, headers=request.headers))

    world.syntage_fault = ignoring
    findings = world.run("source").findings
    assert "filter was ignored" in findings.doubt
    assert "invoices came with another updatedAt" in findings.not_compared[0]["error"]


def test_a_client_that_a_complete_run_left_out_is_listed_from_the_last_run_that_compared_it(world):
    world.deliver(*(invoice("u", f"R{n}") for n in range(25)))
    world.run("source")
    entity = world.syntage.entity("R0")
    world.issue(lost := written("lost", "R0", 300, MORNING + HOUR))
    del world.syntage.entities[entity]
    world.now += 2 * DAY
    assert world.run("source").summary["completo"]
    world.syntage.entity("R0")
    world.now += DAY
    world.run("source")
    assert gaps(world) == missing([lost])


def test_a_run_goes_back_to_the_last_complete_current_run_and_a_repeat_adds_no_row(world):
    world.run()
    world.log(lost := written("lost", "A", 300, MORNING - 2 * HOUR))
    world.now += 20 * DAY
    for request in ({"rfcs": ("sound",)}, {"start": NOW - 20 * DAY, "end": NOW}):
        backfill = world.run(**request)
        assert (backfill.summary["escritos_desde"], backfill.summary["fuera_de_ventana"]) == (None, 0)
        assert backfill.findings.coverage("UTC").endswith("and no others.")

    first = world.run()
    assert (first.summary["escritos_desde"], gaps(world)) == (MORNING - 3 * HOUR, missing([lost]))
    world.now += HOUR
    again = world.run()
    assert (again.appended, again.summary["faltantes_fuera_de_ventana"]) == (False, 1)
    world.now += DAY
    assert world.run().summary["fuera_de_ventana"] == 0


def test_a_shorter_model_lag_skips_no_write(world):
    world.model(*SOUND)
    world.log(lost := written("lost", "A", 300, MORNING - 40 * HOUR))
    world.given["model_lag_hours"] = 48
    assert world.run("transform").open_gaps == 0
    world.given["model_lag_hours"], world.now = 2, MORNING + DAY
    world.run("transform")
    assert gaps(world) == missing([lost])


def test_an_invoice_dated_after_the_window_is_judged_once_its_write_has_settled(world):
    world.log(on_its_way := written("new", "A", 0, MORNING - MINUTE), lost := written("lost", "A", -900, NOW - DAY))
    world.run(now=True)
    assert gaps(world) == missing([lost])
    world.now += DAY
    world.run()
    assert gaps(world) == missing([lost, on_its_way])


def test_an_old_row_without_a_key_that_was_just_written_is_quarantined(world):
    world.log(written(None, "A", 300, MORNING - DAY), of_its_time(None, "B", 300))
    assert world.run().details.newly_quarantined == [
        {"source": "log", "error": "no uuid", "safe_error": "no uuid", "records": 1}
    ]


@pytest.mark.parametrize(("age", "count"), [(10, "duplicados"), (200, "duplicados_fuera_de_ventana")])
def test_a_day_that_is_twice_in_the_model_is_gaps_until_it_is_there_once(world, hook, age, count):
    day = [of_its_time(f"u{n}", "A", age) for n in range(3)]
    world.deliver(*day)
    world.model(*SOUND, *day, *day)
    result = world.cli("run", "transform", ALERT_MIN="3")
    assert (result.returncode, len(hook.titles)) == (1, 1)
    assert "3 duplicated" in result.stdout
    assert gaps(world) == {(one["id"], "duplicado") for one in day}
    assert world.table("invoices_transform_consistency_summary")[0][count] == 3
    assert world.verify().open_gaps == 3
    world.model(*SOUND)  # Removing both copies is no repair.
    assert world.verify().open_gaps == 3
    world.model(*SOUND, *day)
    assert world.verify().open_gaps == 0


def test_a_second_copy_without_an_rfc_is_a_duplicate_at_any_date(world):
    world.log(old := of_its_time("old", "A", 200))
    keyless = [{**one, "rfc": None} for one in (old, SOUND[0])]
    world.model(*SOUND, old, *keyless)
    world.run("transform")
    world.verify()
    assert gaps(world) == {(one["id"], "duplicado") for one in keyless}


def test_a_document_in_an_index_that_is_named_like_another_rfcs_own_is_not_present(world):
    world.cluster.create_index(backup := "invoices-old260701bak")
    world.log(lost := invoice("lost"))
    world.index(lost, into=backup)
    world.run()
    assert gaps(world) == missing([lost])
    world.given["elk_indices"] = f"invoices,invoices-*,{backup}"
    assert world.verify().open_gaps == 0


@pytest.mark.parametrize(
    ("indices", "is_lost"),
    [("invoices,invoices-*", True), ("invoices*", True), ("invoices,invoices-*,invoices-v1", False)],
)
def test_a_document_in_an_old_generation_counts_only_if_that_index_is_named(world, indices, is_lost):
    world.cluster.create_index("invoices-v1")
    world.log(lost := invoice("lost"))
    world.index(lost, *SOUND, into="invoices-v1")
    result = world.cli("run", "ingestion", ELK_INDICES=indices)
    assert (result.returncode, gaps(world)) == (int(is_lost), missing([lost] * is_lost))
    assert ("add invoices-v1 to ELK_INDICES" in " ".join(result.stderr.split())) == is_lost


@pytest.mark.slow
@settings(max_examples=2)
@given(seed=seeds)
def test_whatever_an_arrow_loses_becomes_a_gap_however_old_the_invoice_and_however_seldom_the_runs(
    tmp_path_factory, seed
):
    """The oracle knows no window. It compares whole systems, once every write has had time to arrive."""
    rng, syntage, log, index, model = Random(seed), {}, {}, {}, {}

    def write(world):
        at, age = world.now + rng.randrange(24 * 60) * MINUTE, rng.choice([-40, 0, 30, 89, 91, 150, 360])
        one = written(f"u{len(syntage)}", rng.choice("AB"), age, at)
        if (earlier := [it for it in syntage.values() if it["updatedat"] < at]) and rng.random() < 0.4:
            one = cancelled(rng.choice(earlier), at) | {"total": Decimal(rng.randrange(10**6))}
            world.syntage.delete(one["id"])
        world.issue(one)
        syntage[one["id"]] = one
        if rng.random() < 0.8:
            world.log(one)
            for copy in (log, *(sink for sink in (index, model) if rng.random() < 0.75)):
                copy[one["id"]] = one

    with World(tmp_path_factory.mktemp("world"), elk_retention_days=0) as world:
        world.with_values().deliver(*SOUND)
        world.now = MORNING
        # One run comes while a day's writes are still settling, and one after more than a week.
        busy = rng.sample([(20, 1, LAYERS), (20, 9, rng.sample(LAYERS, 2))], 2)
        for writes, days, layers in [(0, 0, LAYERS), *busy, (0, 2, LAYERS)]:
            for _ in range(writes):
                write(world)
            world.index(*index.values())
            world.model(*SOUND, *model.values())
            world.now += days * DAY
            for layer in layers:
                world.run(layer)

        for layer, truth, copy in (("ingestion", log, index), ("source", syntage, log), ("transform", log, model)):
            wrong = {name for name, one in truth.items() if copy.get(name) != one}
            assert {name for name, _ in gaps(world, layer)} == wrong, layer
