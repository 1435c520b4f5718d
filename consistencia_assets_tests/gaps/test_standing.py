"""A difference that stands adds nothing of its own to the ledgers, and is still counted each day."""

from consistencia_assets_tests.support.world import DAY, NOW, row


def ledger_rows(world):
    return sum(size for name, size in world.row_counts().items() if name.startswith("faltantes_"))


def test_a_day_adds_one_row_however_many_gaps_stand(either_world):
    world = either_world.with_healthy_invoices()
    world.log(*(row(f"lost{n}", "A") for n in range(20)))
    sizes = []
    for _ in range(3):
        world.run()
        sizes.append(ledger_rows(world))
        world.now += DAY
    assert sizes == [20, 21, 22]
    assert {(gap["dias"], gap["last_seen"], gap["persistente"]) for gap in world.gaps()} == {(3, NOW + 2 * DAY, True)}


def test_investigate_gives_the_last_values_of_a_gap_that_has_left_the_window(world):
    world.hand.execute(f"""
        CREATE TABLE syntage.a AS
        SELECT 1 AS id, 10 AS amount, TIMESTAMP '{NOW - DAY / 2}' AS made
        UNION ALL SELECT 2, 20, TIMESTAMP '{NOW - DAY * 1.5}';
        CREATE TABLE syntage.b AS SELECT * FROM syntage.a""")
    sides = "source: {table: syntage.a}, target: {table: syntage.b}"
    world.declare(f"{{layers: {{}}, comparisons: {{rows: {{{sides}, key: id, window: {{column: made, days: 3}}}}}}}}")
    for _ in range(3):
        world.hand.execute("UPDATE syntage.b SET amount = amount + 1 WHERE TRUE")
        world.run("rows")
        world.now += DAY
    found = world.investigate(from_last_run=True)
    values = sorted((one["clave"], one["found"], one["dias"]) for one in found.work.read(found.values))
    assert values == [("1", "13", 3), ("2", "22", 3)]
