"""A comparison in consistencia.yaml gets all that a layer has."""

import csv
import json
from datetime import datetime
from zoneinfo import ZoneInfo

import dagster as dg
import pytest

from consistencia_assets_tests.support.world import DAY, HOUR, MINUTE, NOW, RUNS, one_error

COLUMNS = "id INT64, status STRING, amount NUMERIC, shop STRING, updated_at TIMESTAMP"
KEY = dg.AssetKey(["consistencia", "payments"])


def payment(number, **fields):
    return {"id": number, "status": "paid", "amount": 10, "shop": "north", "updated_at": NOW - 10 * DAY, **fields}


def fill(world, side, *rows):
    table = f"{world.settings.log_table.split('.')[0]}.{side}"
    world.hand.create(table, COLUMNS)
    if rows:
        world.hand.insert(table, list(rows))


def declare(world, options="", source="", target="", key="id"):
    dataset = world.settings.log_table.split(".")[0]
    world.declare(f"""
        timezone: Europe/Madrid
        layers: {{}}
        comparisons:
          payments: {{source: {{table: {dataset}.a, {source}}},
            target: {{table: {dataset}.b, {target}}}, key: {key}, {options}}}
    """)


HEALTHY = [payment(number) for number in range(100, 110)]


@pytest.fixture
def world(world):
    declare(world)
    for side in "ab":
        fill(world, side, *HEALTHY)
    return world


def run(world, *arguments):
    result = world.cli("run", "payments", "--json", *arguments)
    assert result.returncode != 2, result.stderr
    told = json.loads(result.stdout)
    kinds = ("missing", "surplus", "different", "duplicated", "no_key", "pending")
    return result.returncode, {kind: told[kind] for kind in kinds if told[kind]}


def gaps(world):
    return sorted((gap["clave"], gap["tipo"], gap["evidencia"] or "open") for gap in world.gaps("faltantes_historial"))


def test_each_finding_is_published_followed_as_a_gap_and_closed_when_mended(either_world):
    world = either_world
    declare(world, "group_by: shop")
    fill(world, "a", *HEALTHY, payment(1), payment(2, shop="south"), payment(3), payment(None))
    fill(world, "b", *HEALTHY, payment(2, shop="south", status="due", amount=11), payment(3), payment(3), payment(4))

    outcome = world.run("payments")

    [counts] = world.table("comparison_runs")
    assert counts == outcome.summary
    assert [counts[name] for name in ("source_rows", "missing", "surplus", "different", "duplicated", "no_key")] == [
        14,
        1,
        1,
        1,
        1,
        1,
    ]
    rows = world.table("comparison_differences", f"comparison = 'payments' AND run_id = '{counts['run_id']}'")
    assert {(row["record_key"], row["kind"], row["column_name"]) for row in rows} == {
        ("1", "missing", None),
        ("2", "different", "status"),
        ("2", "different", "amount"),
        ("3", "duplicated", None),
        ("4", "surplus", None),
        (None, "no_key", None),
    }
    assert [(row["expected"], row["found"]) for row in rows if row["column_name"] == "status"] == [("paid", "due")]
    assert {gap["clave"]: (gap["layer"], gap["tipo"], gap["rfc"]) for gap in world.gaps()} == {
        "1": ("payments", "faltante", "north"),
        "2": ("payments", "diferente", "south"),
        "3": ("payments", "duplicado", "north"),
        "4": ("payments", "excedente", "north"),
    }

    fill(world, "b", *HEALTHY, payment(1), payment(2, shop="south", status="due"), payment(3))
    assert world.verify().open_gaps == 1
    assert gaps(world) == [
        ("1", "faltante", "encontrado"),
        ("2", "diferente", "open"),
        ("3", "duplicado", "encontrado"),
        ("4", "excedente", "eliminado"),
    ]


def test_from_a_first_run_to_an_alert_and_back_with_no_value_in_an_alert_or_in_dagster(world, hook):
    declare(world, "group_by: shop")
    assert (run(world), world.cli("status").returncode) == ((0, {}), 0)
    fill(world, "a", *HEALTHY, payment(1, status="s3cr3t-status", shop="s3cr3t-shop"))
    fill(world, "b", *HEALTHY, payment(1, shop="s3cr3t-shop"))
    for _ in range(3):
        world.now += DAY
        result = world.cli("run", "Payments")
        world.tick()
    assert (result.returncode, "s3cr3t-status" in result.stdout, "s3cr3t-shop" in result.stdout) == (1, True, True)
    assert hook.titles == ["payments: 1 more persistent gap, 1 in all"]
    assert len(world.table("comparison_runs")) == 2
    told = json.loads(world.cli("status", "--json").stdout)
    assert (list(told["layers"]), list(told["sources"]), told["layers"]["payments"]["open_gaps"]) == (
        ["payments"],
        ["warehouse"],
        1,
    )
    assert [(state["layer"], state["faltantes_ahora"]) for state in world.table("consistencia_estado")] == [
        ("payments", 1)
    ]

    assert "s3cr3t-status" in world.cli("investigate", "--out", "gaps.csv").stdout
    with (world.folder / "gaps.csv").open(encoding="utf-8-sig") as file:
        [row] = csv.DictReader(file)
    assert [row[name] for name in ("clave", "column_name", "expected", "found")] == [
        "1",
        "status",
        "s3cr3t-status",
        "paid",
    ]

    fill(world, "b", *HEALTHY, payment(1, status="s3cr3t-status", shop="s3cr3t-shop"))
    assert world.cli("verify").returncode == 0
    world.tick()
    assert hook.titles[1:] == ["payments: the gaps that were reported are closed"]
    assert not any(b"s3cr3t-s" in content for content in [world.kept_by_dagster(), *map(str.encode, hook.bodies)])


def test_a_row_that_arrives_wrong_is_not_mended(world):
    fill(world, "a", *HEALTHY, payment(1))
    run(world)
    fill(world, "b", *HEALTHY, payment(1, amount=9))
    assert world.cli("verify").returncode == 1
    assert [gap for gap in gaps(world) if gap[2] == "open"] == [("1", "diferente", "open")]
    assert run(world) == (1, {"different": 1})
    assert [gap for gap in gaps(world) if gap[2] == "open"] == [("1", "diferente", "open")]


def test_an_empty_source_is_no_result_and_closes_no_gap(world):
    fill(world, "a", *HEALTHY, payment(1))
    run(world)
    fill(world, "a")
    assert "is empty, while its copy has 10 rows" in one_error(world.cli("run", "payments"))
    assert (world.cli("verify").returncode, len(world.table("comparison_runs"))) == (1, 1)
    fill(world, "a", *HEALTHY)
    assert (world.cli("verify").returncode, gaps(world)) == (0, [("1", "faltante", "eliminado")])


@pytest.mark.parametrize("options", ["", "window: {column: updated_at, days: 5}"])
def test_two_sides_with_no_row_are_no_all_clear(world, options):
    declare(world, options, *["where: \"shop = 'North'\""] * 2)
    assert "and so is its copy" in one_error(world.cli("run", "payments"))


def test_a_quiet_window_is_no_failure(either_world):
    declare(either_world, "window: {column: updated_at, days: 5}")
    for side in "ab":
        fill(either_world, side, *HEALTHY)
    assert either_world.run("payments").summary["source_rows"] == 0


def test_a_window_on_text_that_is_no_time_is_refused(either_world):
    world = either_world
    declare(world, "window: {column: shop, days: 30}")
    dated = [payment(1, shop=f"{NOW - DAY:%Y-%m-%d}"), payment(2, shop=""), payment(3, shop=None)]
    for side in "ab":
        fill(world, side, *dated)
    assert run(world) == (0, {})
    fill(world, "a", *dated, payment(4, shop=f"{NOW - DAY:%d/%m/%Y}"))
    assert "shop is text that is no time in 1 row," in one_error(world.cli("run", "payments"))


def test_gaps_under_a_former_key_expire_and_their_faults_are_found_again(either_world):
    world = either_world
    declare(world)
    fill(world, "a", *HEALTHY, payment(1), payment(1, shop="south"), payment(2))
    fill(world, "b", *HEALTHY, payment(1), payment(1, shop="south"))
    world.run("payments")
    declare(world, key="[id, shop]")
    for _ in range(2):
        world.now += HOUR
        assert world.run("payments").open_gaps == 1
    assert gaps(world) == [
        ("1", "duplicado", "vencido"),
        ("2", "faltante", "vencido"),
        ('["2","north"]', "faltante", "open"),
    ]


def test_a_former_keys_text_is_not_taken_for_another_row(world, hook):
    rows = [payment(number, status=str(number + 1)) for number in range(1, 9)]
    fill(world, "a", *rows)
    fill(world, "b", *rows[:-1])
    run(world)
    world.tick()
    declare(world, key="status")
    world.now += HOUR
    looked = world.cli("verify")
    assert ("opened under another key" in looked.stderr, gaps(world)) == (True, [("8", "faltante", "open")])
    run(world)
    world.tick()
    assert gaps(world) == [("8", "faltante", "vencido"), ("9", "faltante", "open")]
    assert "payments: 1 gap expired unrepaired, since the key has changed" in hook.titles


def test_a_narrower_filter_closes_the_gaps_that_it_leaves_out(world):
    fill(world, "a", *HEALTHY, payment(1))
    run(world)
    declare(world, "", *["where: id > 107"] * 2)
    assert (run(world), gaps(world)) == ((0, {}), [("1", "faltante", "eliminado")])


def test_a_quieter_window_does_not_keep_a_gap_open_but_a_side_that_shrank_does(world):
    declare(world, "window: {column: updated_at, days: 11}")
    fill(world, "a", *HEALTHY, payment(1))
    run(world)
    world.now += 5 * DAY
    recent = payment(2, updated_at=world.now - HOUR)
    for kept, evidence in [(HEALTHY[:2], "open"), (HEALTHY, "eliminado")]:
        for side in "ab":
            fill(world, side, *kept, recent)
        run(world)
        assert gaps(world) == [("1", "faltante", evidence)]


def test_a_row_without_a_key_is_a_finding_for_status_too(world):
    fill(world, "b", *HEALTHY, payment(None))
    assert (run(world), world.cli("status").returncode) == ((1, {"no_key": 1}), 1)


def test_renames_tolerances_filters_and_logs_of_events(world):
    options = "columns: {amount: {target: paid, tolerance: 0.01}, status: null}"
    declare(world, options, source="latest_by: updated_at, where: \"status != 'draft@{x}'\"")
    older = {"updated_at": NOW - 20 * DAY, "status": "due"}
    fill(world, "a", payment(1, **older), payment(1), payment(2), payment(3, status="draft@{x}"))
    world.hand.execute(
        "CREATE OR REPLACE TABLE syntage.b AS"
        " SELECT 1 AS id, 'paid' AS status, 10.01 AS paid UNION ALL SELECT 2, 'paid', 10.0100001"
    )
    assert run(world) == (1, {"different": 1})
    assert [row["record_key"] for row in world.table("comparison_differences")] == ["2"]


def test_a_row_is_judged_once_it_has_settled(world):
    declare(world, "updated: updated_at, settle: 10m")
    fill(world, "a", *HEALTHY, payment(1, updated_at=NOW - MINUTE))
    assert run(world) == (0, {"pending": 1})
    world.now += 10 * MINUTE
    assert run(world) == (1, {"missing": 1})


def test_a_window_judges_only_its_rows_finds_them_at_any_date_and_has_backfills(either_world):
    world, old = either_world, {"updated_at": NOW - 100 * DAY}
    declare(world, "window: {column: updated_at, days: 30}, ignore: updated_at")
    fill(world, "a", *HEALTHY, payment(1, **old), payment(2), payment(3, **old))
    fill(world, "b", *HEALTHY, payment(2, **old), payment(3))
    assert world.run("payments").findings.found == 0

    day = (NOW - 90 * DAY).date()
    backfill = world.run("payments", partitions=(day, day))
    assert (backfill.summary["mode"], backfill.summary["missing"], backfill.summary["surplus"]) == (
        "comparison-backfill",
        1,
        0,
    )
    fill(world, "b", *HEALTHY, payment(1, **old), payment(2, **old), payment(3))
    assert world.run("payments").open_gaps == 0


def test_a_logs_latest_event_counts_though_it_is_dated_outside_the_window(world):
    declare(world, "window: {column: updated_at, days: 30}, columns: [status]", source="latest_by: amount")
    fill(world, "a", *HEALTHY, payment(100, amount=11, status="void", updated_at=NOW - 100 * DAY))
    assert run(world) == (1, {"different": 1})


def test_investigate_has_each_gaps_latest_values_whichever_window_found_it(either_world):
    world, old = either_world, {"updated_at": NOW - 100 * DAY}
    declare(world, "window: {column: updated_at, days: 30}")
    fill(world, "a", payment(1), payment(2, **old))
    for status in ("first", "second"):
        fill(world, "b", payment(1, status=status), payment(2, status="older", **old))
        world.run("payments")
        world.now += HOUR
    day = (NOW - 90 * DAY).date()
    world.run("payments", partitions=(day, day))
    shown = world.cli("investigate").stdout.partition("\nThe oldest\n")[2]
    assert [status in shown for status in ("first", "second", "older")] == [False, True, True]


def test_a_dry_run_or_a_backfill_changes_no_state(world):
    declare(world, "window: {column: updated_at, days: 5}")
    fill(world, "a", *HEALTHY, payment(1, updated_at=NOW - HOUR), payment(2, updated_at=NOW - HOUR))
    fill(world, "b", *HEALTHY, payment(2, updated_at=NOW - HOUR))
    assert (run(world, "--dry-run"), world.hand.tables("report")) == ((1, {"missing": 1}), [])
    run(world)
    before = world.cli("status", "--json").stdout
    for arguments in (["--date", "2026-07-15"], ["--from", "2026-07-01", "--to", "2026-07-20"]):
        assert run(world, *arguments) == (1, {})
    assert world.cli("status", "--json").stdout == before
    checks = world.instance().event_log_storage.get_latest_asset_check_execution_by_key(
        [dg.AssetCheckKey(KEY, "nothing_differs")]
    )
    assert [check.status.value for check in checks.values()] == ["FAILED"]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["run", "payments", "--date", "2026-07-01"], "has no `window`"),
        (["run", "payments", "--rfc", "A"], "always compares every group"),
        (["run", "ingestion"], "The layers are payments"),
        (["reprocess"], "No layer or comparison here has a repair"),
    ],
)
def test_what_is_for_invoices_or_windows_is_refused(world, arguments, message):
    assert message in one_error(world.cli(*arguments))


def test_it_has_assets_checks_a_schedule_and_a_freshness_policy_of_its_own_period(world):
    declare(world, "schedule: '0 * * * *'", target="asset: dbt/payments")
    definitions = world.definitions()
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    assert {dep.asset_key.to_user_string() for dep in specs["consistencia/payments"].deps} == {
        "warehouse/syntage/a",
        "dbt/payments",
    }
    assert specs["consistencia/payments/watermark"].freshness_policy.fail_window.to_timedelta() == 3 * HOUR
    assert not [key for key in specs if "invoices" in key]
    schedule = definitions.resolve_schedule_def("payments_schedule")
    assert (schedule.cron_schedule, schedule.execution_timezone) == ("0 * * * *", "Europe/Madrid")
    tick = dg.build_schedule_context(
        scheduled_execution_time=datetime(2026, 7, 24, 5, tzinfo=ZoneInfo("Europe/Madrid")),
        repository_def=definitions.get_repository_def(),
    )
    assert len(schedule.evaluate_tick(tick).run_requests) == 1

    run(world)
    world.now += 3 * HOUR
    assert "payments is stale" in one_error(world.cli("status"))


def test_it_shares_a_run_and_the_ledgers_with_the_invoice_layers(world):
    world.declare("comparisons: {payments: {source: {table: syntage.a}, target: {table: syntage.b}, key: id}}")
    world.with_healthy_invoices()
    fill(world, "a", *HEALTHY, payment(1))
    job = world.definitions().resolve_implicit_global_asset_job_def()
    job.execute_in_process(instance=world.instance(), partition_key="2026-07-24")
    assert sorted(one["layer"] for one in world.table(RUNS)) == ["ingestion", "payments"]
    assert "payments has 1 open gap: 1 missing." in world.cli("investigate").stdout


def test_doctor_fails_where_a_run_would(world):
    assert world.cli("doctor").returncode == 0
    for options, message in [
        ({"options": "columns: [amuont]"}, "Did you mean amount?"),
        ({"source": "where: nope = 1"}, "nope"),
    ]:
        declare(world, **options)
        [failure] = [line for line in world.cli("doctor").stdout.splitlines() if line.startswith("FAILED")]
        assert message in failure
        assert message in one_error(world.cli("run", "payments"))


def test_verify_opens_no_gap_from_a_source_that_is_being_reloaded(world):
    fill(world, "b", payment(100, amount=11), *HEALTHY[1:])
    run(world)
    fill(world, "a")
    result = world.cli("verify")
    assert (result.returncode, "The source of payments lacks" in result.stderr) == (1, True)
    assert gaps(world) == [("100", "diferente", "open")]


def test_verify_closes_the_gaps_of_one_comparison_though_another_fails(world):
    dataset = world.settings.log_table.split(".")[0]
    world.declare(f"""
        layers: {{}}
        comparisons:
          broken: {{source: {{table: {dataset}.a}}, target: {{table: {dataset}.c}}, key: id}}
          payments: {{source: {{table: {dataset}.a}}, target: {{table: {dataset}.b}}, key: id}}
    """)
    fill(world, "b", *HEALTHY[1:])
    fill(world, "c", *HEALTHY[:-1])
    assert world.cli("run", "broken", "payments").returncode == 1
    fill(world, "b", *HEALTHY)
    world.hand.execute(f"DROP TABLE {dataset}.c")
    assert f"{dataset}.c" in one_error(world.cli("verify"))
    assert gaps(world) == [("100", "faltante", "encontrado"), ("109", "faltante", "open")]
