"""An all-clear covers everything that was asked for, or says what it left out."""

import json
from dataclasses import replace
from unittest.mock import patch

import dagster as dg
import pytest

from consistencia_assets.compare.tables.side_rows import SideRows
from consistencia_assets.core.errors import InvalidFindings, SystemFault, full_text
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.run import Request
from consistencia_assets.tracking.layers import life_cycle
from consistencia_assets.tracking.layers.layer import gaps_of
from consistencia_assets.warehouse import sql
from consistencia_assets_tests.compare.test_declared import HEALTHY, KEY, declare, fill, payment, run
from consistencia_assets_tests.support.world import DAY, HOUR, MINUTE, NOW, one_error
from consistencia_assets_tests.support.world import HEALTHY as INVOICES

WINDOW = "window: {column: updated_at, days: 30}"
SETTLE = "updated: updated_at, settle: 2h"


def some(outcome):
    counts = outcome.findings.counts
    return {kind: count for kind, count in {**counts.kinds, "pending": counts.pending}.items() if count}


def checks(world, key=KEY, names=("nothing_differs", "no_mass_loss", "no_persistent_gap")):
    storage = world.instance().event_log_storage
    latest = storage.get_latest_asset_check_execution_by_key([dg.AssetCheckKey(key, name) for name in names])
    return {check.status.value for check in latest.values()}


def fill_with_dates(world, side, *rows):
    """Each row is its id, and how long ago it was created and updated."""
    table = f"{world.settings.log_table.split('.')[0]}.{side}"
    world.hand.create(table, "id INT64, created TIMESTAMP, updated TIMESTAMP")
    times = [[age and world.now - age for age in ages] for _, *ages in rows]
    dated = zip(rows, times, strict=True)
    world.hand.insert(
        table, [{"id": row[0], "created": created, "updated": updated} for row, (created, updated) in dated]
    )


def test_a_row_with_no_date_is_in_every_window(world):
    declare(world, WINDOW)
    fill(world, "a", payment(0), *(payment(number, updated_at=None) for number in range(1, 2000)))
    fill(world, "b", payment(0))
    assert some(world.run("payments")) == {"missing": 1999}


def test_a_row_that_changed_in_the_window_is_in_it_and_is_missing_once_that_has_outlasted_settle(either_world):
    world, old = either_world, 200 * DAY
    declare(
        world, "window: {column: created, days: 30}, updated: updated, settle: 2h, columns: []", "", "latest_by: id"
    )
    fill_with_dates(world, "b", (1, DAY, DAY), (2, DAY, DAY), (7, old, DAY), (8, old, old))
    for expected in [{"missing": 2, "surplus": 1, "pending": 1}, {"missing": 3, "surplus": 1}]:
        lost = [(3, old, DAY), (4, None, old), (5, old, old), (6, old, -MINUTE)]
        fill_with_dates(world, "a", (1, DAY, DAY), (2, DAY, DAY), *lost)
        assert some(world.run("payments")) == expected
        world.now += 3 * HOUR


def test_a_copy_that_stamps_its_own_rows_does_not_keep_them_pending(world):
    declare(world, f"{SETTLE}, columns: [amount]")
    fill(world, "a", *HEALTHY)
    fill(world, "b", *({**row, "amount": 0, "updated_at": NOW - HOUR} for row in HEALTHY))
    assert some(world.run("payments")) == {"different": 10}


def test_a_run_with_more_pending_keys_than_judged_ones_has_no_result_and_a_later_one_judges_them(world, hook):
    declare(world, SETTLE)
    fill(world, "b")

    def run_after_a_touch():
        fill(world, "a", *({**row, "updated_at": world.now - MINUTE} for row in HEALTHY))
        return world.cli("run", "payments")

    assert "Most keys could not be judged: 10" in one_error(run_after_a_touch())
    assert (world.cli("status").returncode, "FAILED" in checks(world)) == (2, True)
    assert world.instance().get_latest_materialization_event(dg.AssetKey([*KEY.path, "watermark"])) is None
    world.now += 3 * HOUR
    assert (run_after_a_touch().returncode, len(world.gaps())) == (1, 10)
    assert hook.titles == ["payments: most keys could not be judged", "payments: its keys can be judged again"]


def test_a_busy_row_stays_pending_only_while_its_copy_follows_it(world):
    declare(world, f"{SETTLE}, columns: [amount]")
    for amount, expected in [(11, {"pending": 2}), (12, {"pending": 1, "different": 1})]:
        busy = {"amount": amount, "updated_at": world.now - MINUTE}
        fill(world, "a", *HEALTHY, payment(1, **busy), payment(2, **busy))
        fill(world, "b", *HEALTHY, payment(1, amount=amount - 1), payment(2))
        assert some(world.run("payments")) == expected
        world.now += 3 * HOUR
    assert [gap["clave"] for gap in world.gaps()] == ["2"]


def test_rows_that_the_source_lost_between_the_two_looks_do_not_count_as_judged(world):
    declare(world)
    fill(world, "a", *HEALTHY)
    fill(world, "b")

    def empty_the_source(step, *_):
        if step.startswith("Looking again"):
            world.hand.execute("DELETE FROM syntage.a WHERE TRUE")

    layer, systems = world.project.named("payments"), replace(world.systems(), progress=empty_the_source)
    run = layer.open_run("r", Request(), systems.settings)
    tally = life_cycle.run_layer(layer, systems, run).findings.counts.coverage.rows["source"]
    assert (tally.judged, tally.set_aside) == (0, {"changed_during_run": 10})


@pytest.mark.parametrize("copied", ["paid", "void"])
def test_latest_events_that_tie_and_differ_are_duplicated(world, copied):
    declare(world, source="latest_by: updated_at")
    fill(world, "a", payment(1), payment(1, status="void"), payment(2), payment(2))
    fill(world, "b", payment(1, status=copied), payment(2))
    outcome = world.run("payments")
    assert some(outcome) == {"duplicated": 1}
    assert outcome.findings.counts.coverage.rows["source"].set_aside == {"superseded": 1}


def test_rows_with_no_key_alert_once(world, hook):
    declare(world)
    fill(world, "b", *HEALTHY)
    for keyless in (5000, 5001, 0):
        fill(world, "a", *HEALTHY, *[payment(None)] * keyless)
        run(world)
        world.now += DAY
    assert hook.titles == [
        "payments: 5,000 rows with no key could not be compared",
        "payments: every row has a key again",
    ]


def test_neither_verify_nor_a_report_passes_over_rows_with_no_key(world):
    declare(world)
    fill(world, "b", *HEALTHY)
    for keyless, exit_code in ((2, 1), (0, 0)):
        fill(world, "a", *HEALTHY, *[payment(None)] * keyless)
        run(world)
        world.now += DAY
        report = " ".join(world.cli("investigate", "--since", "2026-07-01").stdout.split())
        assert ("found 2 rows with no key" in report, "found nothing" in report) == (bool(keyless), not keyless)
        assert world.cli("verify").returncode == exit_code


def test_the_result_names_the_columns_and_the_rows_that_it_left_out(world):
    declare(world, f"columns: {{amount: {{tolerance: 0.01}}}}, {WINDOW}")
    for side in "ab":
        fill(world, side, *HEALTHY)
    world.hand.execute("ALTER TABLE syntage.b ADD COLUMN loaded_by STRING")
    verdict = "differs in 2 of 6 columns, for rows of the last 30 days"
    left_out = ["status, shop, updated_at", "loaded_by", "a second row of it at another date was not looked for"]

    shown = " ".join(world.cli("run", "payments").stdout.split())

    assert all(text in shown for text in [f"Nothing {verdict}", *left_out]), shown
    metadata = world.instance().get_latest_materialization_event(KEY).asset_materialization.metadata
    assert all(text in str(metadata) for text in [verdict.removeprefix("differs"), *left_out])
    assert all(text in " ".join(world.cli("investigate").stdout.split()) for text in left_out)
    told = json.loads(world.cli("run", "payments", "--json").stdout)
    assert (told["columns"], told["not_compared"]) == (["id", "amount"], ["status", "shop", "updated_at", "loaded_by"])
    assert told["coverage"]["source"] == {"read": 10, "judged": 10, "set_aside": {}}
    assert "0.01" in told["compared_as"]["amount"]


def test_diff_shows_columns_that_it_did_not_compare_and_types_that_changed_as_no_findings(world):
    world.hand.execute("CREATE TABLE syntage.a AS SELECT 1 AS id, 2 AS amount, 'x' AS note")
    world.hand.execute("CREATE TABLE syntage.b AS SELECT 1 AS id, 2.0::DOUBLE AS amount, 'y' AS note, 3 AS extra")
    arguments = ("diff", "syntage.a", "syntage.b", "--key", "id", "--ignore", "note")
    result = world.cli(*arguments, "--json")
    told = json.loads(result.stdout)
    assert (result.returncode, told["columns"], told["not_compared"]) == (0, ["id", "amount"], ["note", "extra"])
    assert told["type_changes"] == [{"column": "amount", "source": "INTEGER", "target": "DOUBLE"}]
    shown = world.cli(*arguments).stdout
    assert all(text in shown for text in ("No difference in 2 of 4 columns.", "amount (INTEGER to DOUBLE)"))


def test_a_tolerance_and_another_name_leave_no_column_out(world):
    declare(world, "tolerance: {amount: 0.01}, rename: {amount: amount_mxn}")
    fill(world, "a", payment(1), payment(2), payment(3))
    fill(world, "b", payment(1, amount=10.01), payment(2, amount=10.02), payment(3, shop="south"))
    world.hand.execute("ALTER TABLE syntage.b RENAME COLUMN amount TO amount_mxn")
    counts = world.run("payments").findings.counts
    assert (counts.by_column, counts.extent) == ({"amount": 1, "shop": 1}, "in all 5 columns")
    declare(world, "tolerance: {amount: 0.01}, columns: {amount: {tolerance: 1}}")
    assert "or two tolerances" in one_error(world.cli("run", "payments"))
    declare(world, "tolerance: {amount: 0.01}, columns: [shop]")
    assert "`columns` leaves it out" in one_error(world.cli("run", "payments"))


def test_values_can_be_kept_off_the_terminal_and_out_of_the_tables(world):
    declare(world, f"show_values: false, {SETTLE}")
    busy = {"updated_at": NOW - MINUTE}
    fill(world, "a", *HEALTHY, payment(1, status="s3cr3t-a"), payment(2, status="s3cr3t-a", **busy))
    fill(world, "b", *HEALTHY, payment(1, status="s3cr3t-b"), payment(2, status="s3cr3t-b", **busy))
    results = [world.cli("run", "payments"), world.cli("investigate")]
    declare(world, "show_values: false", "where: CAST(status AS INT64) > 0 AND id < 5")
    fill(world, "a", payment(1, status="s3cr3t-a"))
    assert "s3cr3t" not in one_error(world.cli("run", "payments"))
    assert all("status" in result.stdout and "s3cr3t" not in result.stdout + result.stderr for result in results)
    assert "s3cr3t" not in str([world.table(name) for name in world.hand.tables("report")])


def test_values_stay_hidden_when_verify_fails_on_a_row_that_is_no_gap(world):
    """A gap's row has gone, so the whole source is counted, to see whether it is being loaded again."""
    fill(world, "a", *HEALTHY, payment(1))
    fill(world, "b", *HEALTHY)
    declare(world, "show_values: false")
    world.run("payments")
    fill(world, "a", *HEALTHY)
    fault = SystemFault("warehouse", f"It failed on {foreign('s3cr3t')}.")
    with patch.object(SideRows, "count", side_effect=fault), pytest.raises(SystemFault) as raised:
        world.verify()
    assert "s3cr3t" not in full_text(raised.value)


@pytest.mark.parametrize(
    ("file", "old", "new"),
    [
        ("compare/first_pass.sql", "FROM {{ source.signed }}", "FROM {{ source.signed }} WHERE k0 != 100"),
        ("compare/verdicts.sql", "HAVING", "HAVING k0 != 1 AND"),
    ],
)
def test_a_query_that_loses_a_row_publishes_nothing(world, file, old, new):
    declare(world)
    fill(world, "a", *HEALTHY, payment(1))
    fill(world, "b", *HEALTHY)
    intact = sql.read_template
    assert old in intact(file)

    def spoilt(name):
        return intact(name).replace(old, new) if name == file else intact(name)

    with patch.object(sql, "read_template", spoilt), pytest.raises(InvalidFindings, match="11 were read, 10 judged"):
        world.run("payments")
    assert not gaps_of(world.systems(), world.project.layers).exist


@pytest.mark.parametrize("layer", ["ingestion", "transform"])
def test_a_first_pass_that_loses_an_invoice_publishes_nothing(world, layer):
    world.with_healthy_invoices().model(*INVOICES)
    intact, source = sql.read_template, "FROM {{ source }}"
    assert source in intact("compare/first_pass_joined.sql")

    def spoilt(name):
        lossy = "FROM (SELECT * FROM {{ source }} LIMIT 1)"
        return intact(name).replace(source, lossy) if name == "compare/first_pass_joined.sql" else intact(name)

    with patch.object(sql, "read_template", spoilt), pytest.raises(InvalidFindings):
        world.run(layer)
    assert not gaps_of(world.systems(), world.project.layers).exist


@pytest.mark.slow
def test_a_layer_whose_last_run_failed_is_not_well_and_verify_leaves_its_checks_failed(world):
    world.declare("{layers: {}, comparisons: {payments: {source: {file: a.csv}, target: {file: b.csv}, key: id}}}")
    for ids in ("1", "1\n2"):
        (world.folder / "a.csv").write_text("id\n1\n2\n")
        (world.folder / "b.csv").write_text(f"id\n{ids}\n")
        run(world)
        world.now += MINUTE
    (world.folder / "b.csv").unlink()
    one_error(world.cli("run", "payments"))

    assert "The last run of payments failed" in one_error(world.cli("status"))
    world.cli("verify")
    assert checks(world) == {"FAILED"}
    job = world.definitions().resolve_implicit_global_asset_job_def()
    [health] = [key for key in job.asset_layer.executable_asset_keys if key.path[-1] == "health"]
    [shown] = job.execute_in_process(
        instance=world.instance(), asset_selection=[health]
    ).get_asset_materialization_events()
    assert "The last run of payments failed" in shown.materialization.metadata["1. Result"].value
    assert "The last run of payments failed" in world.cli("investigate").stdout


def test_a_wrong_or_doubled_row_that_one_side_then_loses_is_a_new_gap_whatever_was_acknowledged(world):
    declare(world)
    fill(world, "a", *HEALTHY, payment(1), payment(2), payment(3))
    fill(world, "b", *HEALTHY, payment(1), payment(1), payment(2, amount=0), payment(3, amount=0))
    world.run("payments")
    assert world.cli("ack", "--layer", "payments", "--reason", "known").returncode == 0
    fill(world, "a", *HEALTHY, payment(1), payment(2))
    fill(world, "b", *HEALTHY, payment(3, amount=0))
    world.now += HOUR
    assert world.verify().open_gaps == 3
    new = [(gap["clave"], gap["tipo"]) for gap in world.gaps() if gap["estado"] == "abierto"]
    assert sorted(new) == [("1", "faltante"), ("2", "faltante"), ("3", "excedente")]


def test_a_busy_row_that_is_wrong_in_another_way_each_time_is_judged_after_a_week(world):
    declare(world, f"{SETTLE}, columns: [amount]")
    for junk, expected in [(1, "pending"), (2, "pending"), (3, "different")]:
        fill(world, "a", *HEALTHY, payment(1, updated_at=world.now - MINUTE))
        fill(world, "b", *HEALTHY, payment(1, amount=junk))
        assert some(world.run("payments")) == {expected: 1}
        world.now += 4 * DAY


@pytest.mark.parametrize(("older", "later"), [("9", "10"), ("30/06/2026", "01/07/2026")])
def test_events_that_are_ordered_by_text_are_ordered_by_what_it_spells(world, older, later):
    source = "{file: a.csv, latest_by: at}"
    world.declare(f"comparisons: {{payments: {{source: {source}, target: {{file: b.csv}}, key: id, ignore: at}}}}")
    (world.folder / "a.csv").write_text(f"id,v,at\n1,old,{older}\n1,new,{later}\n2,x,n/a\n3,x,\n3,y,{older}\n")
    (world.folder / "b.csv").write_text("id,v\n1,old\n2,x\n3,y\n")
    outcome = world.run("payments")
    coverage = outcome.findings.counts.coverage
    assert (some(outcome), coverage.rows["source"].set_aside) == ({"different": 1}, {"superseded": 1, "unordered": 1})
    assert "at is text" in coverage.notes[0]


def test_a_changed_type_is_shown_without_the_values_of_an_enum(world):
    world.hand.execute("CREATE TABLE syntage.a AS SELECT 1 AS id, 'ok' AS v")
    world.hand.execute("CREATE TABLE syntage.b AS SELECT 1 AS id, 'ok'::ENUM('ok', 'a (s3cr3t)') AS v")
    declare(world)
    assert list(world.run("payments").findings.counts.coverage.sentences()) == [
        "The type differs: v (VARCHAR to ENUM)."
    ]
