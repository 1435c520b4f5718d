from random import Random
from unittest.mock import patch

import pytest
from hypothesis import given, settings

from consistencia_assets.invoices.ingestion import collisions
from consistencia_assets_tests.layers import definitions
from consistencia_assets_tests.layers.random_records import made_of, seeds
from consistencia_assets_tests.support.world import DAY, World, counts, row, source_of


def check_random_world(world, seed):
    rng = Random(seed)
    days = world.given["elk_retention_days"] = rng.choice([90, 400])
    log = [row("u", "a"), *(made_of(rng, 40) for _ in range(200))]
    documents = [{**made_of(rng, 40), "index": rng.choice(["invoices", "invoices", "invoices-a"])} for _ in range(70)]
    world.log(*log)
    world.cluster.create_index("invoices-a")
    stored = {}
    for number, document in enumerate(documents):
        document_id = (document["uuid"] or "").strip() or f"keyless-{number}"
        # The simulation has three shards, and an id is unique only within one.
        routing = rng.choice("012")
        stored[document["index"], document_id, routing] = document
        world.cluster.write(document["index"], document_id, routing, source_of(document))
    rfcs = rng.choice([(), (), ("a",), ("b", "ñ&")])

    # Most of these small worlds are treated as large ones are, whose collisions get no second look.
    with patch.multiple(collisions, FEWEST_SUSPECTS=0, LISTED_PER_LOOKUP=rng.choice([0, 100, 100])):
        outcome = world.run(rfcs=rfcs)

    since = definitions.FOR_EVER if rfcs else world.now - 7 * DAY
    detail, missing, anomalies = definitions.ingestion(
        log, stored.values(), {"a"}, outcome.run.window, world.now, since, days * DAY
    )
    wanted = set(rfcs or detail)
    assert {rfc: counts(found) for rfc, found in world.detail(outcome).items()} == {
        rfc: expected for rfc, expected in detail.items() if rfc in wanted
    }
    assert {(m["rfc"], m["uuid"]): m["diagnostico"] for m in world.published(outcome, "missing")} == {
        pair: diagnosis for pair, diagnosis in missing.items() if pair[0] in wanted
    }
    assert sorted((a["rfc"], a["uuid"], a["tipo"]) for a in world.published(outcome, "anomalies")) == sorted(
        anomaly for anomaly in anomalies if anomaly[0] in wanted
    )


@settings(max_examples=12)
@given(seed=seeds)
def test_random_worlds_agree_with_the_definitions(tmp_path_factory, seed):
    with World(tmp_path_factory.mktemp("world")) as world:
        check_random_world(world, seed)


@pytest.mark.slow
def test_a_random_world_agrees_on_bigquery(tmp_path, bigquery_settings):
    with World(tmp_path, **bigquery_settings) as world:
        check_random_world(world, 7)
