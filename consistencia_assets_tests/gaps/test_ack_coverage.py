"""An acknowledgement of a key covers the kinds and columns that differed when it was made, in one layer."""

import uuid
from datetime import timedelta

import pytest

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.run import Request
from consistencia_assets.tracking.alerts.sending import Occasion, send_alerts
from consistencia_assets.tracking.layers import life_cycle
from consistencia_assets_tests.support.acknowledging import ack
from consistencia_assets_tests.support.world import DAY, HOUR, MINUTE, invoice

SIDES = "source: {table: syntage.a}, target: {table: syntage.b}"


def with_tables(world, columns="'a' AS note, 10 AS amount"):
    world.hand.execute(f"CREATE TABLE syntage.a AS SELECT id, {columns} FROM UNNEST([1001, 1002, 1003]) AS id")
    world.hand.execute("CREATE TABLE syntage.b AS SELECT * FROM syntage.a")
    world.declare(f"{{layers: {{}}, comparisons: {{rows: {{{SIDES}, key: id}}, other: {{{SIDES}, key: id}}}}}}")
    return world


def damage(world, change, where="id < 1003"):
    world.hand.execute(f"UPDATE syntage.b SET {change} WHERE {where}")


def needs_attention(world, *, dry_run=False):
    layer, systems = world.project.named("rows"), world.systems()
    run = layer.open_run(str(uuid.uuid4()), Request(dry_run=dry_run), systems.settings)
    return life_cycle.run_layer(layer, systems, run).needs_attention


def alerts(world):
    sent = send_alerts(world.systems(), Occasion(world.project.layers), timedelta(0))
    return [one.title.removeprefix("consistencia: ") for one in sent.messages]


def test_a_further_column_is_exit_1_and_is_alerted_until_it_is_mended(world, hook):
    """The clock stands still, so no order of times can tell what was acknowledged."""
    damage(with_tables(world), "note = 'b'")
    world.run("rows")
    ack(world, layer="rows")
    assert (needs_attention(world), alerts(world)) == (False, [])

    damage(world, "amount = 0")
    assert (needs_attention(world, dry_run=True), needs_attention(world)) == (True, True)
    assert [alerts(world), alerts(world)] == [["rows: a further column differs in 2 acknowledged gaps"], []]

    damage(world, "amount = 10")
    assert (needs_attention(world, dry_run=True), needs_attention(world), alerts(world)) == (False, False, [])


def test_a_comma_in_a_name_does_not_make_it_two_columns(world):
    damage(with_tables(world, "1 AS `net,gross`, 1 AS net"), "`net,gross` = 2")
    world.run("rows")
    ack(world, layer="rows")
    damage(world, "net = 2", "id = 1002")
    world.verify()
    assert {gap["clave"]: (gap["columnas"], gap["estado"]) for gap in world.gaps()} == {
        "1001": ("net%2Cgross", "aceptado"),
        "1002": ("net,net%2Cgross", "abierto"),
    }


def test_a_column_that_was_right_again_by_then_is_not_covered(world):
    world.with_values().with_healthy_invoices().log(invoice("u"))
    for status in ("CANCELADO", "VIGENTE", "CANCELADO"):
        world.index(invoice("u", total="1", status=status))
        outcome = world.run()
        world.now += HOUR
        if status == "VIGENTE":
            ack(world, "u")
    assert outcome.needs_attention


def test_a_further_column_is_seen_in_an_invoice_that_has_left_the_window(world):
    world.with_values().with_healthy_invoices().log(invoice("u"))
    world.index(invoice("u", total="1"))
    world.run()
    ack(world, "u")
    world.now += 100 * DAY
    recent = invoice("v", issuedat=world.now - DAY, load_dts=world.now - DAY)
    world.deliver(recent)
    world.index(invoice("u", total="1", status="CANCELADO"))
    assert world.run().needs_attention

    world.now += HOUR
    world.index(invoice("u", total="1"))
    assert world.verify().open_gaps == 0


def test_a_key_with_gaps_in_two_layers_needs_a_layer(world):
    with_tables(world).hand.execute("DELETE FROM syntage.b WHERE id = 1002")
    for name in ("rows", "other"):
        world.run(name)
    with pytest.raises(BadRequest, match=r"several layers: other, rows\. Say which layer with --layer"):
        ack(world, "1002")
    ack(world, "1002", layer="rows")
    assert {gap["layer"]: gap["estado"] for gap in world.gaps()} == {"rows": "aceptado", "other": "abierto"}
    assert [one["layer"] for one in ack(world, "1002", undo=True)] == ["rows"]


def test_another_keys_acknowledgement_does_not_excuse_a_finding_that_is_published_late(world):
    damage(with_tables(world), "note = 'b'")
    world.run("rows")
    ack(world, "1001")
    late = world.find("rows")
    world.now += MINUTE
    damage(world, "note = 'a'", "id = 1002")
    world.verify()
    assert life_cycle.publish(*late).needs_attention


def test_a_dry_run_counts_a_finding_whose_gap_opened_under_another_key(world):
    with_tables(world, "id AS code, 1 AS shop").hand.execute("DELETE FROM syntage.b WHERE id = 1002")
    world.declare(f"{{layers: {{}}, comparisons: {{rows: {{{SIDES}, key: id, group_by: shop}}}}}}")
    world.run("rows")
    world.hand.execute("UPDATE syntage.a SET shop = 2 WHERE id = 1003; DELETE FROM syntage.b WHERE id = 1003")
    world.run("rows")
    world.hand.execute("UPDATE syntage.a SET code = 7 WHERE id = 1003")
    ack(world, layer="rows", groups=["2"])
    world.declare(f"{{layers: {{}}, comparisons: {{rows: {{{SIDES}, key: code, group_by: shop}}}}}}")
    world.now += HOUR
    assert needs_attention(world, dry_run=True)


def as_format_2(world):
    """Takes out of the ledgers of one run what format 2 did not store."""
    report = world.settings.report_dataset
    for column in ("formato", "serie", "ronda", "dano_nuevo"):
        world.hand.execute(f"ALTER TABLE {report}.faltantes_avistamientos DROP COLUMN IF EXISTS {column}")
    world.hand.execute(f"ALTER TABLE {report}.faltantes_aceptaciones DROP COLUMN IF EXISTS columnas_aceptadas")
    world.hand.execute(f"UPDATE {report}.faltantes_avistamientos SET columnas = NULL WHERE TRUE")
    world.hand.execute(f"DROP TABLE IF EXISTS {report}.faltantes_rondas")


def test_an_acknowledgement_of_format_2_covers_what_differed_then(world, hook):
    damage(with_tables(world), "note = 'b'")
    world.run("rows")
    ack(world, layer="rows")
    as_format_2(world)
    world.now += DAY
    assert not needs_attention(world, dry_run=True)

    damage(world, "amount = 0", "id = 1002")
    assert (needs_attention(world, dry_run=True), needs_attention(world)) == (True, True)
    assert {gap["clave"]: gap["estado"] for gap in world.gaps()} == {"1001": "aceptado", "1002": "abierto"}
    [title] = alerts(world)
    assert title.startswith("rows: a further column differs in 1 acknowledged gap")
