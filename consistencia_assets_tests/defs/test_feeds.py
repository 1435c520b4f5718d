"""Feeds through the command line and Dagster. feeds/ has the loading itself."""

import json
import logging
import re
import time
from datetime import timedelta
from itertools import pairwise

import dagster as dg
import pytest

from consistencia_assets.core import time_limit
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.times import show
from consistencia_assets.defs import build
from consistencia_assets.defs.runs.failures import cause_of_failure
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.feeds.narrator import EMPTY_SOURCE
from consistencia_assets_tests.defs.test_finding_a_result import result_lines
from consistencia_assets_tests.support.dagster_ui import consistencia
from consistencia_assets_tests.support.servers import wait_until
from consistencia_assets_tests.support.world import RUNS, one_error

TABLE, PROOF = ["raw", "orders"], ["consistencia", "orders"]
DECLARED = """
    layers: {}
    feed_cycle: {every: %s}
    feeds:
      shops: {source: {connection: SHOP_URL, table: shops}, target: raw.shops, key: id}
      orders:
        source: {connection: SHOP_URL, table: orders}
        target: raw.orders
        key: id
        cursor: id
        checks: {positive_total: total >= 0}
        references: {shop_id: raw.shops.id}
    comparisons:
      marts: {source: {table: raw.orders}, target: {table: marts.orders}, key: id, schedule: null}
"""


@pytest.fixture(autouse=True)
def _tables(world, shop):
    shop.execute("""
        CREATE TABLE shops AS SELECT 1 AS id;
        CREATE TABLE orders AS SELECT id, 1 AS shop_id, 10 AS total FROM generate_series(1, 3) AS id
    """)
    world.declare(DECLARED % "15m")


def run(world, *arguments, exits=0):
    result = world.cli("run", *arguments, "--json")
    assert result.returncode == exits, result
    return json.loads(result.stdout)


def status(world, name):
    return json.loads(world.cli("status", "--json").stdout)["layers"][name]


@pytest.mark.slow
def test_a_load_proves_nothing_and_a_run_mends_and_counts_by_kind(world, shop):
    assert [one["loaded"]["inserted"] for one in run(world, "--feeds", "--load-only").values()] == [1, 3]
    assert "2 feeds have loaded, and only need a proof" in one_error(world.cli("status"))
    shop.execute("DELETE FROM orders WHERE id = 1; UPDATE orders SET total = -7654321, shop_id = 9 WHERE id = 2")
    assert run(world, "orders", "--dry-run", exits=1)["different"] == 1
    told = world.cli("run", "orders")
    assert (told.returncode, "Mended: 1 surplus, 1 different." in told.stdout) == (0, True)
    assert [
        f"The check {name} failed: It fails for 1 live" in told.stdout for name in ("positive_total", "shop_id_exists")
    ] == [
        1,
        1,
    ]
    assert (world.cli("status").returncode, world.cli("verify").returncode) == (0, 0)
    assert [state["faltantes_ahora"] for state in world.table("consistencia_estado")] == [0]
    events = world.instance().get_latest_materialization_events([dg.AssetKey(key) for key in (TABLE, PROOF)])
    table, proof = (events[dg.AssetKey(key)].asset_materialization.metadata for key in (TABLE, PROOF))
    assert (table["dagster/row_count"].value, proof["mended_surplus"].value) == (2, 1)
    assert [one.name for one in table["dagster/column_schema"].schema.columns][-2:] == ["total", "_deleted_at"]
    assert "7654321" not in str([world.instance().all_logs(one.run_id) for one in world.instance().get_runs()])
    assert re.search(r"(?m)^ok +orders", world.cli("doctor").stdout)


def test_a_load_that_exits_1_logs_its_result_as_a_warning(world, shop):
    shop.execute("ALTER TABLE shops ADD opened date")
    run(world, "shops", "--load-only")
    assert [level for level, _ in result_lines(world)] == [logging.INFO]
    shop.execute("INSERT INTO shops VALUES (2, '0044-03-15 BC')")
    run(world, "shops", "--load-only", exits=1)
    assert [level for level, _ in result_lines(world)] == [logging.WARNING]


@pytest.mark.slow
def test_an_emptied_source_is_refused_until_it_is_accepted_by_name(world, shop):
    run(world, "orders")
    shop.execute("TRUNCATE orders")
    assert "consistencia run orders --accept-deletions" in one_error(world.cli("run", "orders"))
    assert run(world, "orders", "--accept-deletions")["mended"]["surplus"] == 3


@pytest.mark.slow
def test_the_report_counts_what_proofs_mended_in_its_period(world, shop):
    def report(*options):
        return " ".join(world.cli("investigate", "--layer", "orders", "--since", *options).stdout.split())

    run(world, "--feeds")
    world.now += timedelta(days=2)
    shop.execute("UPDATE orders SET total = total + 1 WHERE id < 3")
    run(world, "orders")
    day_before, page = str((world.now - timedelta(days=1, hours=12)).date()), world.folder / "report.html"
    assert "mended 2 keys: 2 records with a wrong value in orders" in (text := report("2026-07-01"))
    assert "found nothing" not in text
    assert "found nothing" in report("2026-07-01", "--until", day_before)
    report("2026-07-01", "--lang", "es", "--out", page)
    assert "corrigieron 2 claves" in page.read_text(encoding="utf-8")


def test_investigate_dates_a_repeated_run_by_its_own_time(world):
    run(world, "--feeds")
    world.now += timedelta(minutes=7)
    assert "The same as run" in world.cli("run", "orders").stdout
    assert f"The run of orders at {show(world.now, world.project.timezone)}" in world.cli("investigate").stdout


@pytest.mark.slow
def test_a_restored_source_and_a_failing_check_are_each_alerted_once_and_their_keys_are_listed(world, shop, hook):
    shop.execute("INSERT INTO orders SELECT id, 1, 10 FROM generate_series(4, 500) AS id")
    run(world, "--feeds", "--load-only")
    shop.execute("DELETE FROM orders WHERE id > 350; UPDATE orders SET total = -7654321 WHERE id = 77")
    assert run(world, "orders", exits=1)["held"] == 150
    assert run(world, "orders")["mended"]["surplus"] == 150
    assert hook.titles == ["orders: its source lacks 150 rows, which were not deleted from the copy (and 1 more)"]
    assert ("failing the check positive_total" in str(hook.bodies), "7654321" in str(hook.bodies)) == (True, False)
    assert "The check positive_total fails for 1 row." in world.cli("status").stdout
    assert re.search(r"positive_total fails for 1 row\s+id\s+─+\s+77", world.cli("investigate").stdout)
    assert "151 keys" in world.cli("investigate", "--mended", "--out", out := world.folder / "mended.csv").stdout
    assert '"orders","351","surplus"' in out.read_text()


def test_an_empty_source_is_not_called_proved(world, shop, hook):
    shop.execute("TRUNCATE shops")
    told = world.cli("run", "shops")
    assert (told.returncode, told.stdout.splitlines()[-1]) == (0, EMPTY_SOURCE)
    assert hook.titles == ["shops: its first load found the source empty"]


@pytest.mark.slow
def test_a_feed_that_fails_stops_no_other_alerts_once_and_is_degraded_at_three(world, shop, hook):
    shop.execute("ALTER TABLE shops RENAME TO gone")
    for failures in (1, 2, 3):
        results = run(world, "--feeds", "--load-only", exits=2)
        assert ("does not exist" in results["shops"]["error"], results["orders"]["loaded"]["rows"]) == (True, 3)
        assert [status(world, "shops")[name] for name in ("consecutive_failures", "degraded")] == [
            failures,
            failures == 3,
        ]
    assert "shops is degraded" in one_error(world.cli("status"))
    shop.execute("ALTER TABLE gone RENAME TO shops")
    for _ in range(2):
        run(world, "shops", "orders", "--load-only")
    assert hook.titles == [
        "shops failed",
        "shops is degraded: it has failed 3 or more runs in a row",
        "shops loads again",
    ]
    assert sorted(one["resultado"] for one in world.table(RUNS)) == ["cargado", *["fallido"] * 3]
    assert "degraded" not in one_error(world.cli("status"))


def test_a_proof_names_a_column_that_the_source_dropped_and_one_failed_load_makes_the_feed_unwell(world, shop):
    shop.execute("ALTER TABLE shops ADD COLUMN fax text")
    run(world, "shops", "--load-only")
    shop.execute("ALTER TABLE shops DROP COLUMN fax")
    assert (run(world, "shops")["not_compared"], world.cli("status").returncode) == (["fax"], 0)
    shop.execute("ALTER TABLE shops RENAME TO gone")
    world.cli("run", "shops", "--load-only")
    assert "The last load of shops failed" in one_error(world.cli("status"))


@pytest.mark.slow
def test_a_cycle_pauses_retries_once_and_stops_a_feed_that_hangs(world, shop, monkeypatch):
    monkeypatch.setattr(build, "RETRY_AFTER", timedelta(0))
    monkeypatch.setattr(time_limit, "RUN_TIME_LIMIT", timedelta(seconds=8))
    monkeypatch.setenv("DOWN_URL", "postgresql://127.0.0.1:9/none")
    shop.execute("CREATE VIEW slow AS SELECT id FROM shops, pg_sleep(600)")
    world.declare("""
        layers: {}
        feed_cycle: {pause: 1s}
        feeds:
          slow: {source: {connection: SHOP_URL, table: slow}, target: raw.slow, key: id}
          down: {source: {connection: DOWN_URL, table: t}, target: raw.down, key: id}
          shops: {source: {connection: SHOP_URL, table: shops}, target: raw.shops, key: id}
    """)
    results = run(world, "--feeds", "--load-only", exits=2)
    assert ("time limit" in results["slow"]["error"], results["shops"]["loaded"]["rows"]) == (True, 1)
    steps = {one.step_key: one for one in world.instance().get_run_step_stats(world.instance().get_runs()[0].run_id)}
    assert [steps[f"consistencia__{name}__load"].attempts for name in ("slow", "down", "shops")] == [1, 2, 1]
    assert steps["consistencia__shops__load"].end_time - steps["consistencia__shops__load"].start_time > 1


def test_there_are_never_two_cycles_at_once(world):
    assert len(world.tick("feed_cycle").run_requests) == 1
    with file_lock(world.settings.consistencia_home, "feeds", wait=timedelta(0)):
        assert "under way" in one_error(world.cli("run", "--feeds"))
        assert "under way" in world.tick("feed_cycle").skip_message
    run(world, "--feeds")
    assert "due in 0:1" in world.tick("feed_cycle").skip_message


def test_forty_feeds_are_three_groups_one_cycle_and_one_schedule(world):
    feeds = {
        f"t{n}": {"source": {"connection": "SHOP_URL", "table": f"t{n}"}, "target": f"raw.t{n}", "key": "id"}
        for n in range(40)
    }
    world.declare(json.dumps({"layers": {}, "feeds": feeds}))
    definitions = world.definitions()
    groups = {spec.group_name for spec in definitions.resolve_all_asset_specs()}
    assert groups == {"postgresql_sides", "feeds", "feed_proofs", "gaps", "monitoring"}
    [schedule] = [one for one in definitions.schedules if "feeds" in one.name]
    context = dg.build_schedule_context(repository_def=definitions.get_repository_def())
    assert [len(request.asset_selection) for request in schedule.evaluate_tick(context).run_requests] == [40]


def test_a_comparison_follows_the_feed_of_its_side(world):
    specs = {spec.key.to_user_string(): spec for spec in world.definitions().resolve_all_asset_specs()}
    assert dg.AssetKey(TABLE) in [dep.asset_key for dep in specs["consistencia/marts"].deps]
    assert [bool(specs[key].freshness_policy) for key in ("raw/orders", "consistencia/orders")] == [True, True]


@pytest.mark.slow
def test_the_deleted_rows_of_a_copy_count_only_against_a_side_that_has_the_mark(world, shop):
    def diff(source, target):
        counts = json.loads(world.cli("diff", source, target, "--key=id", "--json").stdout)
        return [counts[name] for name in ("source_rows", "target_rows", "missing", "surplus")]

    run(world, "orders")
    shop.execute("DELETE FROM orders WHERE id = 1")
    run(world, "orders")
    world.hand.execute("""
        CREATE SCHEMA marts;
        CREATE TABLE marts.orders AS SELECT id, shop_id, total FROM raw.orders WHERE _deleted_at IS NULL;
        CREATE TABLE marts.history AS SELECT * FROM raw.orders
    """)
    assert diff("SHOP_URL:orders", "raw.orders") == [2, 2, 0, 0]
    assert run(world, "marts")["source_rows"] == 2
    assert diff("raw.orders", "marts.history") == [3, 3, 0, 0]
    # No feed made it, so the column means nothing.
    assert diff("SHOP_URL:orders", "marts.history") == [2, 3, 0, 1]


def test_a_dry_run_of_a_feed_tells_of_no_gap_and_says_what_mends_the_copy(world):
    told = world.cli("run", "orders", "--dry-run").stdout
    verdict, step = told.splitlines()[-2:]
    assert (verdict[:16], step) == ("3 findings after", "Next: the same without --dry-run, which mends the copy.")


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        ([], "Name what to run: shops, orders, marts, --feeds."),
        (["marts", "--load-only"], "are for feeds"),
        (["orders", "--date", "2026-07-01"], "always covers its whole source"),
        (["orders", "--load-only", "--dry-run"], "loads nothing"),
        (["--feeds", "--accept-deletions"], "that you name"),
    ],
)
def test_a_request_that_makes_no_sense_runs_nothing(world, arguments, said):
    assert said in one_error(world.cli("run", *arguments))
    assert world.hand.tables("raw") == []


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("cursor:", "curser:", "Line 10 .* nearest name is `cursor`"),
        ("table: shops", "table: shops, form: a", "nearest name is `from`"),
        ("target: raw.shops", "target: RAW.orders", "same target"),
        ("marts: {", "orders: {", "both called orders"),
    ],
)
def test_a_mistake_in_a_feed_is_named(world, old, new, said):
    world.declare((DECLARED % "15m").replace(old, new))
    with pytest.raises(Refused, match=said):
        _ = world.project


@pytest.mark.slow
def test_the_daemon_runs_cycle_after_cycle_each_after_the_last_has_ended(world, shop):
    world.declare(DECLARED % "3s")
    world.now, instance = None, world.instance()

    def cycles():
        records = instance.get_run_records(dg.RunsFilter(job_name="load_feeds"), ascending=True)
        return [record for record in records if record.dagster_run.is_success]

    with consistencia("ui", world.folder, world.environment()):
        wait_until(cycles, "a cycle")
        shop.execute("INSERT INTO orders VALUES (4, 1, 10)")
        inserted = time.time()
        wait_until(lambda: cycles()[-1].start_time > inserted, "the next cycle")
    assert world.hand.execute("SELECT COUNT(*) AS n FROM raw.orders") == [{"n": 4}]
    assert min(later.create_timestamp.timestamp() - one.end_time for one, later in pairwise(cycles())) >= 3
    steps = sorted(instance.get_run_step_stats(cycles()[0].dagster_run.run_id), key=lambda step: step.start_time)
    assert [step.step_key for step in steps] == ["consistencia__shops__load", "consistencia__orders__load"]


def test_a_cycle_that_is_stopped_retries_nothing_and_starts_no_other_feed(world, monkeypatch):
    def interrupted(feed, *_):
        begun.append(feed.name)
        raise KeyboardInterrupt

    begun = []
    monkeypatch.setattr(Feed, "load", interrupted)
    results = run(world, "--feeds", "--load-only", exits=2)
    assert (begun, results["orders"]) == (["shops"], {"error": "The run was stopped."})


def test_a_proof_that_fails_in_the_run_that_loaded_is_recorded(world, shop):
    shop.execute("INSERT INTO orders SELECT generate_series(4, 200)")
    run(world, "orders")
    shop.execute("DELETE FROM orders WHERE id < 150")
    job = world.definitions().resolve_job_def("__ASSET_JOB")
    selection = [dg.AssetKey(TABLE), dg.AssetKey(PROOF)]
    result = job.execute_in_process(instance=world.instance(), asset_selection=selection, raise_on_error=False)
    assert "the job `orders` with `accept_deletions: true`" in cause_of_failure(result.all_events)
    assert "The last proof of orders failed" in one_error(world.cli("status"))
