from collections import defaultdict
from random import Random

import pytest
from hypothesis import given, settings

from consistencia_assets.core.errors import SystemFault
from consistencia_assets_tests.layers import definitions
from consistencia_assets_tests.layers.random_records import made_of, seeds
from consistencia_assets_tests.support.world import (
    DAY,
    HEALTHY,
    HOUR,
    ISSUED,
    NOW,
    WINDOW_END,
    World,
    counts,
    invoice,
    row,
)

# 08:05 in Mexico City.
MORNING = NOW + 4 * HOUR
END = WINDOW_END + 4 * HOUR


def findings(world, outcome):
    found = defaultdict(set)
    for lost in world.published(outcome, "missing"):
        found["faltante"].add(lost["id"])
    for anomaly in world.published(outcome, "anomalies"):
        found[anomaly["tipo"]].add(anomaly["id"])
    return found


def changed(uuid, rfc, at):
    return row(uuid, rfc, updatedat=at, load_dts=at)


def test_a_later_row_that_cannot_be_compared_hides_no_loss(world):
    later = row(None, "A", id="lost", updatedat=ISSUED + HOUR, load_dts=ISSUED + HOUR)
    world.with_healthy_invoices().log(row("U", "A", id="lost"), later)
    world.model(*HEALTHY)
    assert findings(world, world.run("transform")) == {"faltante": {"lost"}}


def test_a_collation_of_the_log_makes_no_two_keys_one(world):
    world.with_healthy_invoices().log(row("U", "A", id="peña"), row("V", "A", id="pena", load_dts=ISSUED + HOUR))
    world.model(*HEALTHY, row("V", "A", id="pena"))
    with world.warehouse_lock():
        world.hand.execute(f"ALTER TABLE {world.settings.log_table} ALTER id TYPE VARCHAR COLLATE NOACCENT")
    assert findings(world, world.run("transform")) == {"faltante": {"peña"}}


def test_each_kind_of_fault_is_found_and_rows_not_yet_due_raise_nothing(either_world):
    world = either_world.with_healthy_invoices()
    world.now = MORNING
    world.log(
        *(changed("touched", "A", MORNING - days * DAY - HOUR) for days in range(3)),
        row("stale", "A"),
        changed("stale", "A", MORNING - 2 * DAY),
        row("twice", "A"),
        changed("new", "B", MORNING - HOUR),
        changed("early", "B", MORNING - HOUR),
        row("settling", "B"),
        changed("settling", "B", MORNING - HOUR),
    )
    modelled = [row("stale", "A"), row("twice", "A"), row("twice", "A", id=" ID-TWICE-A"), row("extra", "A")]
    world.model(*HEALTHY, *modelled, row("early", "B"), row("settling", "B"), row("keyless", "B", id=None))

    outcome = world.run("transform")

    assert findings(world, outcome) == {
        "faltante": {"id-touched-a"},
        "desactualizado": {"id-stale-a"},
        "duplicado": {"id-twice-a"},
        "excedente": {"id-extra-a"},
    }
    detail = world.detail(outcome)
    faults = {"faltantes": 1, "excedente": 1, "desactualizados": 1, "duplicados": 1}
    assert counts(detail["a"]) == {"bq_count": 3, "model_count": 4, **faults}
    assert counts(detail["b"]) == {"bq_count": 1, "model_count": 2, "pendientes": 2}
    assert {name: outcome.summary[name] for name in faults} == faults
    assert outcome.summary["mode"] == "dbt-model"
    assert outcome.details.newly_quarantined == [
        {"source": "model", "error": "no id", "safe_error": "no id", "records": 1}
    ]


def test_a_gap_persists_and_closes_when_the_model_is_rebuilt(world):
    world.with_healthy_invoices().model(*HEALTHY[1:])
    for _ in range(2):
        world.now += DAY
        world.run("transform")
    assert [(gap["layer"], gap["id"], gap["persistente"]) for gap in world.gaps()] == [
        ("transform", HEALTHY[0]["id"], True)
    ]
    world.model(*HEALTHY)
    assert world.run("transform").open_gaps == 0


def test_an_invoice_under_the_wrong_client_has_a_wrong_value_until_the_model_is_rebuilt(either_world):
    world = either_world.with_healthy_invoices()
    moved = {"id": "moved", "updatedat": NOW - HOUR, "load_dts": NOW - HOUR}
    world.log(row("U", "A", id="wrong"), row("V", "Ñ", id="spelt"), row("W", "A", id="moved"), row("W", "B", **moved))
    right = [*HEALTHY, row("V", " n\u0303", id="spelt"), row("W", "B", **moved)]
    world.model(*right, row("U", "B", id="wrong"))

    outcome = world.run("transform")

    assert (outcome.summary["diferentes"], outcome.summary["columnas"]) == (1, "rfc")
    [difference] = world.table("comparison_differences")
    assert [difference[name] for name in ("record_key", "column_name", "expected", "found")] == [
        "wrong",
        "rfc",
        "a",
        "b",
    ]
    assert [(gap["rfc"], gap["id"], gap["tipo"]) for gap in world.gaps()] == [("a", "wrong", "diferente")]
    assert world.verify().open_gaps == 1
    world.model(*right, row("U", "A", id="wrong"))
    assert world.verify().open_gaps == 0


def test_naming_the_rfc_among_the_values_does_not_make_its_letter_case_count(world):
    world.given["compare_columns"] = "status,rfc"
    world.with_values().log(invoice("u", "A", id="1"), invoice("v", "B", id="2"))
    world.model(invoice("u", "a", id="1"), invoice("v", "C", id="2"))
    world.run("transform")
    assert [(gap["rfc"], gap["tipo"]) for gap in world.gaps()] == [("b", "diferente")]


def test_a_gap_closes_though_its_row_of_the_log_has_no_rfc(world):
    sound, doubled = invoice("s", "C"), invoice("u", "A", id="x")
    world.with_values().log(sound, invoice("u", None, id="x", load_dts=NOW - HOUR))
    world.model(sound, doubled, doubled)
    assert world.run("transform").open_gaps == 1
    world.model(sound, doubled)
    assert world.verify().open_gaps == 0


def test_an_invoice_is_counted_though_it_also_has_a_row_in_the_quarantine(world):
    world.log(row("u", "A", id="x"), row("u", None, id="x"))
    world.model(row("u", "A", id="x"))
    assert [(one["bq_count"], one["model_count"]) for one in world.detail(world.run("transform")).values()] == [(1, 1)]


def test_a_missing_model_is_no_result(world):
    with pytest.raises(SystemFault, match=r"advanced_analytics\.invoices does not exist\. Check MODEL_TABLE"):
        world.with_healthy_invoices().run("transform")
    assert world.row_counts() == {}


def check_random_world(world, seed):
    rng = Random(seed)
    drawn = [made_of(rng, 25, END - 90 * DAY, END) for _ in range(260)]
    drawn = [{**r, "id": rng.choice([r["id"].replace("\t", ""), f" {r['id'].upper()}", None])} for r in drawn]
    log, model = [row("u", "a"), *drawn[:170]], drawn[170:]
    world.now = MORNING
    world.log(*log)
    world.model(*model)
    outcome = world.run("transform")
    assert findings(world, outcome) == definitions.transform(log, model, outcome.run.window, MORNING, MORNING - 7 * DAY)


@settings(max_examples=10)
@given(seed=seeds)
def test_random_worlds_agree_with_the_definitions(tmp_path_factory, seed):
    with World(tmp_path_factory.mktemp("world")) as world:
        check_random_world(world, seed)


@pytest.mark.slow
def test_a_random_world_agrees_on_bigquery(tmp_path, bigquery_settings):
    with World(tmp_path, **bigquery_settings) as world:
        check_random_world(world, 7)
