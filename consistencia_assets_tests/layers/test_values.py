"""An invoice that is there, and wrong."""

import json
from decimal import Decimal
from random import Random

import pytest
from hypothesis import given, settings

from consistencia_assets.demo.cluster import MAPPING
from consistencia_assets.invoices.incident.gaps import wrong_values
from consistencia_assets.invoices.incident.story import story_of
from consistencia_assets.invoices.repair.reindex import reindex
from consistencia_assets.invoices.where.trace import trace
from consistencia_assets.project.acknowledge import Acknowledgement, acknowledge
from consistencia_assets_tests.layers.random_records import seeds
from consistencia_assets_tests.support.indices import Indices
from consistencia_assets_tests.support.world import (
    DAY,
    HOUR,
    ISSUED,
    MINUTE,
    NOW,
    World,
    invoice,
    invoice_of,
    one_error,
)

SOUND = [invoice(f"h{n}", "HEALTHY") for n in range(3)]
LAST_WEEK = NOW - 7 * DAY


@pytest.fixture
def world(world):
    world.with_values().deliver(*SOUND)
    return world


def cancelled(logged, at=LAST_WEEK):
    return {**logged, "status": "CANCELADO", "updatedat": at, "load_dts": at + MINUTE}


def lose_a_cancellation(world, uuid="u", at=LAST_WEEK):
    world.deliver(invoice(uuid))
    world.known[invoice(uuid)["id"]] = later = cancelled(invoice(uuid), at)
    world.syntage.change(invoice_of(later))
    return later


def differences(world, outcome):
    rows = world.table("comparison_differences", f"run_id = '{outcome.summary['run_id']}'")
    return {(row["record_key"], row["column_name"]) for row in rows}


def states(world):
    return [(gap["layer"], gap["tipo"], gap["estado"]) for gap in world.gaps("faltantes_historial")]


def check_random_world(world, seed):
    """Each arrow gets its own wrong values, and other spellings of the right ones."""
    rng, wrong = Random(seed), {"source": set(), "ingestion": set(), "transform": set()}
    amounts = ["0", "1.5", "-20.25", "1234567.89", "99999999999.99", "0.000001", None]

    def copy(logged, layer, key):
        changed = dict(logged)
        if rng.random() < 0.25:
            for column in rng.sample(["status", "total", "currency"], rng.choice([1, 1, 2])):
                choices = {
                    "status": ["CANCELADO", "vigente", "VIGENTE ", None],
                    "total": [(logged["total"] or 0) + Decimal("0.01"), Decimal(7), None],
                    "currency": ["USD", "", None, "MXN"],
                }
                changed[column] = rng.choice([one for one in choices[column] if one != logged[column]])
                # A change within the settle buffer is not judged yet.
                if logged["load_dts"] < NOW - DAY:
                    wrong[layer].add((key, column))
        return changed

    log, model = [], []
    for n in range(80):
        times = {"load_dts": rng.choice([ISSUED + HOUR] * 9 + [NOW - HOUR])}
        logged = invoice(
            f"U{n}", rng.choice(["A", "Ñ&"]), rng.choice(amounts), currency=rng.choice(["MXN", None]), **times
        )
        log += [logged, *[{**logged, "status": "EARLIER", "load_dts": ISSUED}] * rng.randrange(2)]
        world.issue(copy(logged, "source", logged["id"]))
        pair = json.dumps([f"u{n}", logged["rfc"].lower()], separators=(",", ":"), ensure_ascii=False)
        world.index(copy(logged, "ingestion", pair))
        model.append(copy(logged, "transform", logged["id"]))
    world.log(*log)
    world.model(*model)

    for layer, planted in wrong.items():
        outcome = world.run(layer)
        columns = "status,total,currency,rfc" if layer == "transform" else "status,total,currency"
        assert (differences(world, outcome), outcome.summary["columnas"]) == (planted, columns)
        keys = len({key for key, _ in planted})
        assert (outcome.summary["diferentes"], outcome.open_gaps, outcome.findings.total("faltantes")) == (
            keys,
            keys,
            0,
        )
        assert outcome.summary["rfcs_descuadran"] == 0


@pytest.mark.slow
@settings(max_examples=4)
@given(seed=seeds)
def test_exactly_the_planted_values_are_found_on_each_arrow(tmp_path_factory, seed):
    with World(tmp_path_factory.mktemp("world")) as world:
        check_random_world(world.with_values(), seed)


@pytest.mark.slow
def test_so_they_are_on_bigquery_where_they_are_acknowledged_and_told_too(tmp_path, bigquery_settings):
    with World(tmp_path, **bigquery_settings) as world:
        check_random_world(world.with_values(), 7)
        systems, project = world.systems(), world.project
        acknowledge(systems, project, Acknowledgement([], ["a"], None, "left", "ops"))
        found = world.investigate(since=NOW - DAY)
        assert set(found.gaps["estado"][found.gaps["rfc"] == "a"]) == {"aceptado"}
        assert wrong_values(found).num_rows == len(world.table("comparison_differences"))
        assert world.investigate(since=NOW - 2 * DAY, until=NOW - DAY).gaps.empty
        money = story_of(found, project.invoice_layers, []).money
        assert sum(row["invoices"] for row in money.by_currency) == found.gaps["uuid"].nunique()
        assert trace(systems, found.gaps["id"][0]).gaps


@pytest.mark.slow
def test_a_lost_cancellation_is_a_gap_once_it_has_outlasted_the_settle_buffer(world):
    lose_a_cancellation(world, at=NOW - HOUR)
    world.now = NOW + 3 * HOUR
    early = world.cli("run", "source")
    assert (early.returncode, "Set aside: 1 record whose values differ and changed too" in early.stdout) == (0, True)
    requests = len(world.syntage_requests)

    world.now += DAY
    result = world.cli("run", "source")

    assert (result.returncode, len(world.syntage_requests)) == (1, 2 * requests)
    assert "Values compared: status, total, currency" in result.stdout
    assert "0 missing, 1 with a wrong value" in result.stdout
    [found] = world.table("comparison_differences")
    assert list(map(found.get, ("comparison", "record_key", "expected", "found"))) == [
        "source",
        "id-u-a",
        "CANCELADO",
        "VIGENTE",
    ]
    assert "CANCELADO" in world.cli("investigate").stdout


@pytest.mark.slow
def test_a_lost_cancellation_is_alerted_once_and_repaired_through_a_canary(world, hook, opensearch_url):
    indices, pipeline = Indices(world, opensearch_url), world.start_pipeline()
    world.index = lambda *rows, into=None: indices.write(rows)
    world.index(*SOUND)
    lose_a_cancellation(world)
    for _ in range(2):
        assert world.cli("run", "source").returncode == 1
        world.tick()
    assert hook.titles == ["source: 1 more persistent gap, 1 in all"]

    # The invoice is in both sinks all along, which must not pass for an arrival.
    pipeline.is_on = False
    assert "is the pipeline running?" in one_error(world.cli("reprocess", "--publish", "--canary-wait", "0.2"))
    assert states(world) == [("source", "diferente", "abierto")]

    pipeline.is_on = True
    assert world.cli("reprocess", "--publish", "--canary-wait", "20").returncode == 0
    assert (world.cli("verify").returncode, states(world)) == (0, [("source", "diferente", "resuelto")])
    assert indices.documents()["u"]["_source"]["status"] == "CANCELADO"
    world.tick()
    assert not any(b"CANCELADO" in content for content in [world.kept_by_dagster(), *map(str.encode, hook.bodies)])


@pytest.mark.slow
@pytest.mark.parametrize("layer", ["source", "ingestion", "transform"])
def test_only_the_right_value_closes_a_gap(world, layer):
    later = lose_a_cancellation(world)
    world.model(*SOUND, invoice("u"))
    if layer != "source":
        world.log(later)
    assert world.run(layer).open_gaps == 1
    mend = {"source": world.log, "ingestion": world.index, "transform": lambda row: world.model(*SOUND, row)}[layer]

    mend({**later, "total": Decimal(1)})
    assert (world.verify().open_gaps, world.run(layer).summary["diferentes"]) == (1, 1)
    for fewer in ("none", "status"):
        world.given["compare_columns"] = fewer
        assert (world.verify().open_gaps, world.run(layer).open_gaps) == (1, 1)
    del world.given["compare_columns"]
    mend({**later, "load_dts": NOW})
    assert (world.verify().open_gaps, states(world)) == (0, [(layer, "diferente", "resuelto")])


@pytest.mark.parametrize("kind", ["float", "double", "long", "half_float", "keyword", None])
def test_a_cent_of_a_large_amount_is_seen_however_it_is_mapped(world, opensearch_url, kind):
    properties = {**MAPPING["properties"], "total": {"type": kind}}
    mappings = {"properties": properties if kind else {**properties, "total": {"type": "double", "doc_values": False}}}
    amount = "1234.89" if kind == "half_float" else "1234567.89"
    right, wrong = invoice("right", total=amount), invoice("wrong", total=amount)
    world.log(right, wrong)
    Indices(world, opensearch_url, mappings).write(
        [*SOUND, right, {**wrong, "total": wrong["total"] - Decimal("0.01")}]
    )
    assert differences(world, world.run()) == {('["wrong","a"]', "total")}


@pytest.mark.parametrize("layer", ["ingestion", "transform"])
def test_an_amount_that_rounds_to_the_same_cent_is_wrong(world, layer):
    logged = {"below": "100.499", "above": "100.500000001", "large": "999999999.999", "huge": "12345678901234.501"}
    copied = {"below": "100.50", "above": "100.50", "large": "1000000000", "huge": "12345678901234.5"}
    world.log(*(invoice(name, total=total) for name, total in logged.items()))
    copies = [invoice(name, total=total) for name, total in copied.items()]
    world.index(*copies)
    world.model(*SOUND, *copies)
    assert world.run(layer).summary["diferentes"] == len(logged)


def test_a_text_too_long_for_its_keyword_is_not_null_and_nor_are_several(world, opensearch_url):
    indexed = {"null": None, "none": [], "long": "x" * 300, "two": ["MXN", "USD"], "two long": ["x" * 300, "y" * 300]}
    world.log(*(invoice(name, currency=None) for name in indexed), invoice("amounts", total=None))
    documents = [invoice(name, currency=currency) for name, currency in indexed.items()]
    Indices(world, opensearch_url).write([*SOUND, *documents, {**invoice("amounts"), "total": [1.5, 2.5]}])
    wrong = {(f'["{name}","a"]', "currency") for name in ("long", "two", "two long")}
    assert differences(world, world.run()) == {*wrong, ('["amounts","a"]', "total")}


def test_several_times_in_a_field_are_not_null(world):
    world.given["compare_columns"] = "createdat"
    world.log(invoice("two", createdat=None), invoice("null", createdat=None))
    world.index(invoice("two", createdat=["2026-07-01T00:00:00Z", "2026-07-02T00:00:00Z"]))
    world.index(invoice("null", createdat=None))
    assert differences(world, world.run()) == {('["two","a"]', "createdat")}


def test_a_copy_that_is_merely_older_is_no_gap_and_another_partys_document_is_not_judged(world):
    world.log(invoice("old", updatedat=LAST_WEEK), invoice("two", "A"), invoice("two", "B", status="CANCELADO"))
    world.index(invoice("old"), invoice("two", "A"))
    summary = world.run().summary
    assert [summary[name] for name in ("desactualizados", "colision_otro_rfc", "diferentes")] == [1, 1, 0]


def test_reindex_leaves_a_wrong_document_to_reprocess(world):
    world.log(invoice("u"))
    world.index(invoice("u", total="1"))
    world.run()
    assert (reindex(world.systems(), ["a"]).plan, len(world.gaps())) == ([], 1)


@pytest.mark.slow
def test_the_default_is_what_both_sides_have_and_a_named_column_that_one_lacks_is_refused(world):
    world.hand.execute("ALTER TABLE syntage.invoices ADD COLUMN paidamount NUMERIC")
    world.model(*SOUND)
    world.hand.execute("ALTER TABLE advanced_analytics.invoices DROP COLUMN currency")
    assert world.run("transform").summary["columnas"] == "status,total,rfc"
    before = world.row_counts()
    for layer, named, complaint in (
        ("transform", "Status; Currency", "advanced_analytics.invoices has no column currency"),
        ("ingestion", "totl", "has no column totl, which COMPARE_COLUMNS names. Did you mean total?"),
        ("ingestion", "paidAmount", "The index invoices has no field paidamount"),
        ("source", "webhook_uuid", "Syntage has no column webhook_uuid"),
    ):
        assert complaint in one_error(world.cli("run", layer, COMPARE_COLUMNS=named))
    assert "has no column totl" in " ".join(world.cli("doctor", COMPARE_COLUMNS="totl").stdout.split())
    assert world.row_counts() == before
    assert world.cli("run", "source", COMPARE_COLUMNS="PAIDAMOUNT").returncode == 0
    assert "paidAmount" in world.syntage_requests[-1].url.params.get_list("properties[]")


def test_a_model_that_keeps_the_old_row_beside_the_right_one_has_a_duplicate_and_no_wrong_value(world):
    later = lose_a_cancellation(world)
    world.log(later)
    world.model(*SOUND, invoice("u"))
    assert world.run("transform").open_gaps == 1
    world.model(*SOUND, invoice("u"), later)
    outcome = world.run("transform")
    assert (outcome.summary["diferentes"], outcome.summary["duplicados"]) == (0, 1)
    assert [gap["tipo"] for gap in world.gaps()] == ["duplicado"]


def test_verify_leaves_out_a_column_that_syntage_never_gives_as_the_run_does(world):
    later = lose_a_cancellation(world)
    for one in (*SOUND, later):
        world.syntage.change(invoice_of({**one, "currency": None}))
    assert world.run("source").summary["columnas"] == "status,total"
    assert world.verify().open_gaps == 1
    world.log(later)
    assert world.verify().open_gaps == 0


def test_acknowledging_one_wrong_value_hides_no_later_one(world):
    world.log(invoice("u"))
    world.index(invoice("u", total="100.49"))
    world.run()
    acknowledge(world.systems(), world.project, Acknowledgement(["u"], [], None, "a cent", "ops"))
    world.now += HOUR
    world.run()
    assert states(world) == [("ingestion", "diferente", "aceptado")]

    world.log(invoice("u", status="CANCELADO", load_dts=ISSUED + DAY))
    world.now += HOUR
    world.run()
    assert states(world) == [("ingestion", "diferente", "abierto")]
    assert world.project.named("ingestion").gaps(world.systems()).acknowledgements() == []
    acknowledge(world.systems(), world.project, Acknowledgement(["u"], [], None, "that too", "ops"))
    assert states(world) == [("ingestion", "diferente", "aceptado")]
