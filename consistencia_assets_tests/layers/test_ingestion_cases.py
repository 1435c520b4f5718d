import re

import pytest

from consistencia_assets_tests.layers.ingestion_cases import CASES
from consistencia_assets_tests.support.world import counts, row


def own(key, number):
    """The key of case `number`, with its blanks still around it."""
    return re.sub(r"(?<=\S)(?=\s*$)", f"-{number}", key, count=1)


def plant(world):
    for number, case in enumerate(CASES.values()):

        def numbered(rows, number=number):
            return [{**r, "uuid": own(r["uuid"], number), "rfc": own(r["rfc"], number)} for r in rows]

        yield from numbered(case.log)
        world.index(*numbered(case.index))
        if case.own_index is not None:
            world.cluster.create_index(f"invoices-a-{number}")
            world.index(*numbered(case.own_index), into=f"invoices-a-{number}")


@pytest.mark.always_on_bigquery
def test_every_case_has_its_right_result(either_world, subtests):
    world = either_world.with_healthy_invoices()
    world.log(*plant(world))
    outcome = world.run()
    detail, missing = world.detail(outcome), world.published(outcome, "missing")

    for number, (name, case) in enumerate(CASES.items()):
        with subtests.test(name):
            found = {rfc: row for rfc, row in detail.items() if rfc.endswith(f"-{number}")}
            assert {rfc: counts(row) for rfc, row in found.items()} == {
                own(rfc, number): expected for rfc, expected in case.detail.items()
            }
            for rfc, expected in case.detail.items():
                assert found[own(rfc, number)]["cuadra"] == (not expected.keys() & {"faltantes", "excedente"})
            diagnoses = {row["uuid"]: row["diagnostico"] for row in missing}
            assert {uuid: diagnoses[own(uuid, number)] for uuid in case.diagnoses} == case.diagnoses


def test_the_summary_counts_pairs_and_names_each_missing_one(world):
    world.with_healthy_invoices()
    lost = row("U", "A", id="ID-1")
    world.log(lost, row("U", "B", id="ID-2"))
    world.index(row("V", "B"))
    outcome = world.run()

    [summary] = world.published(outcome, "summary")
    assert summary == outcome.summary
    assert summary["mode"] == "elk-ingestion"
    assert counts(summary) == {
        "secuencia": 1,
        "bq_uuid": 5,
        "elk_total_docs": 4,
        "elk_distinct_uuid_aprox": 4,
        "presentes": 3,
        "faltantes_uuid": 2,
        "faltantes_uuid_aprox": 1,
        "excedente_elk": 1,
        "rfcs_cuadran": 2,
        "rfcs_descuadran": 2,
    }
    assert (summary["pct_uuid_ok"], summary["pct_rfc_ok"]) == pytest.approx((60, 50))
    assert {
        (m["rfc"], m["uuid"], m["id"], m["issuedat"], m["load_dts"]) for m in world.published(outcome, "missing")
    } == {
        ("a", "u", "id-1", lost["issuedat"], lost["load_dts"]),
        ("b", "u", "id-2", lost["issuedat"], lost["load_dts"]),
    }
    assert [(a["rfc"], a["uuid"], a["tipo"]) for a in world.published(outcome, "anomalies")] == [
        ("b", "v", "excedente")
    ]
