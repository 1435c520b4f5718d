"""`status`, the views, the checks and the alerts all tell the state of the latest full current run."""

import json
import threading

import dagster as dg
import httpx
import pytest

from consistencia_assets_tests.support.servers import Reply
from consistencia_assets_tests.support.world import DAY, HEALTHY, HOUR, NOW, RUNS, invoice_of, one_error, row

TODAY = "2026-07-24"
SUMMARY = dg.AssetKey(["report", "invoices_ingestion_consistency_summary"])


@pytest.fixture
def world(world):
    world.now += 5 * HOUR
    world.with_healthy_invoices().model(*HEALTHY)
    return world


def results(world):
    return [(run["layer"], run["resultado"]) for run in sorted(world.table(RUNS), key=lambda run: run["recorded_at"])]


def status(world):
    result = world.cli("status", "--json")
    return result.returncode, json.loads(result.stdout)


@pytest.mark.slow
def test_every_run_is_a_row_with_its_window_and_the_systems_that_answered(world):
    world.serve()
    for _ in range(2):
        world.cli("run", "ingestion")
    world.cli("run", "ingestion", "--dry-run")
    world.log(row("U", "UNKNOWN"))
    world.cli("run", "source")
    world.elk_fault = lambda request, reply: Reply.of({}, 401)
    world.cli("run", "ingestion")

    assert [result for _, result in results(world)] == ["completo", "repetido", "incompleto", "fallido"]
    [failed], [summary] = world.table(RUNS, "resultado = 'fallido'"), world.table(SUMMARY.path[-1])
    assert (failed["answered"], failed["failed_system"], "401" in failed["error"]) == ("warehouse", "elk", True)
    assert (failed["window_lower"], failed["window_end"]) == (summary["window_lower"], summary["window_end"])


@pytest.mark.slow
def test_a_layer_that_has_only_ever_failed_is_listed_and_unhealthy(world):
    world.cli("run", "items", "--rfc", "healthy1")
    world.syntage_fault = lambda request: httpx.Response(401)
    for _ in range(3):
        world.now += DAY
        world.cli("run", "source")
        world.cli("run", "ingestion")
    exit_code, told = status(world)
    assert (exit_code, told["layers"]["source"]["last_result"]) == (2, "fallido")
    [shown] = world.table("consistencia_estado", "layer = 'source'")
    assert (shown["stale"], shown["faltantes_ahora"], shown["ultimo_resultado"]) == (True, None, "fallido")


def test_a_row_waits_in_the_home_while_the_warehouse_fails_counts_at_once_and_is_written_by_the_next_run(world):
    world.cli("run", "ingestion")
    warehouse = world.hand.path.read_bytes()
    world.hand.path.write_bytes(b"not a database")
    world.cli("run", "transform")
    world.hand.path.write_bytes(warehouse)
    assert results(world) == [("ingestion", "completo")]
    assert "Every run of transform has failed" in one_error(world.cli("status"))
    world.cli("run", "ingestion")
    assert results(world) == [("ingestion", "completo"), ("transform", "fallido"), ("ingestion", "repetido")]
    assert "Every run of transform has failed" in one_error(world.cli("status"))


@pytest.mark.slow
def test_a_run_that_is_killed_counts_as_failed_only_once_it_is_dead(world, hook):
    listing, release = threading.Event(), threading.Event()
    world.cli("run", "source")
    world.elk_fault = lambda request, reply: (listing.set(), release.wait(180), reply)[-1]
    process = world.start("run", "ingestion")
    assert listing.wait(180)
    assert status(world)[0] == 0
    process.kill()
    process.wait()
    release.set()
    world.tick()
    assert (status(world)[0], hook.titles) == (2, ["ingestion failed"])
    world.cli("run", "ingestion")
    assert [result for _, result in results(world)] == ["completo", "fallido", "completo"]


@pytest.mark.slow
def test_an_incomplete_run_that_repeats_an_earlier_one_is_still_the_latest(world):
    unknown = row("U", "UNKNOWN")
    world.log(unknown)
    assert world.cli("run", "source").returncode == 2
    world.issue(unknown)
    assert world.cli("run", "source", "--now").returncode == 0
    del world.syntage.entities[world.syntage.entity("UNKNOWN")]
    assert world.cli("run", "source").returncode == 2
    assert (results(world)[-1], status(world)[0]) == (("source", "repetido"), 2)
    assert [state["faltantes_ahora"] for state in world.table("consistencia_estado")] == [None]


@pytest.mark.parametrize("first", [[], ["--now"]], ids=["a repeat", "--now and then a plain run"])
def test_status_and_the_view_agree(world, first):
    world.cli("run", "ingestion", *first)
    world.now += 18 * HOUR
    world.cli("run", "ingestion")
    world.now += 20 * HOUR
    exit_code, told = status(world)
    [shown], told = world.table("consistencia_estado"), told["layers"]["ingestion"]
    assert (exit_code, told["stale"], shown["stale"]) == (0, False, False)
    assert shown["watermark"].isoformat() == told["window_end"] == told["certified_until"]
    assert (shown["run_id"], shown["ultimo_completo"].isoformat()) == (told["run_id"], told["last_complete_run"])


def shown_in_dagster(world):
    instance = world.instance()
    keys = [dg.AssetCheckKey(SUMMARY, name) for name in ("nothing_missing", "no_anomalies")]
    checks = instance.event_log_storage.get_latest_asset_check_execution_by_key(keys)
    days = instance.fetch_materializations(dg.AssetRecordsFilter(SUMMARY, [TODAY]), limit=10).records
    return [checks[key].status.value for key in keys], len(days)


@pytest.mark.slow
def test_a_spot_check_a_dry_run_a_backfill_or_a_refused_request_changes_nothing(world, hook, subtests):
    world.log(row("U", "A", issuedat=NOW - 4 * HOUR))
    world.index(row("surplus", "A", issuedat=NOW - 4 * HOUR))
    world.cli("run", "ingestion")
    before = status(world), world.table("consistencia_por_rfc"), shown_in_dagster(world)
    assert before[2] == (["FAILED", "FAILED"], 1)

    def from_the_launchpad():
        config = {"ops": {"ingestion__log_snapshot": {"config": {"rfcs": ["healthy1"]}}}}
        job = world.definitions().resolve_job_def("ingestion")
        return job.execute_in_process(config, world.instance(), partition_key=TODAY).success

    def exits(code, *arguments):
        return world.cli("run", *arguments).returncode == code

    def one_that_fails():
        world.elk_fault = lambda request, reply: Reply.of({}, 401)
        return "401" in one_error(world.cli("run", "ingestion", "--date", "2026-07-20"))

    for name, run in {
        "a spot check": lambda: exits(0, "ingestion", "--rfc", "healthy1"),
        "one from the launchpad": from_the_launchpad,
        "one of another layer": lambda: exits(0, "source", "--rfc", "healthy1"),
        "a dry run": lambda: exits(0, "ingestion", "--dry-run", "--rfc", "healthy1"),
        "a window": lambda: exits(1, "ingestion", "--from", "2026-07-01", "--to", "2026-07-20"),
        "a partition": lambda: exits(1, "ingestion", "--date", "2026-07-20"),
        "a typo": lambda: "The nearest" in one_error(world.cli("run", "ingestion", "--rfc", "helthy1")),
        "one that fails": one_that_fails,
    }.items():
        with subtests.test(name):
            assert run()
            world.tick()
            assert (status(world), world.table("consistencia_por_rfc"), shown_in_dagster(world)) == before
    assert hook.titles == ["ingestion failed"]


@pytest.mark.slow
def test_a_gap_that_a_spot_check_opens_shows_everywhere(world):
    world.cli("run", "ingestion")
    world.log(row("U", "A"))
    for rfc in ("a", "healthy1"):
        world.cli("run", "ingestion", "--rfc", rfc)
    assert (status(world)[0], shown_in_dagster(world)) == (1, (["FAILED", "SUCCEEDED"], 1))


def materialize_all(world, **items):
    definitions = world.definitions()
    config = {"ops": {"items__items_snapshot": {"config": items}}} if items else None
    job = definitions.resolve_implicit_global_asset_job_def()
    return job.execute_in_process(config, world.instance(), partition_key=TODAY)


@pytest.mark.slow
def test_each_layer_of_one_run_gives_what_it_would_alone(either_world):
    world = either_world.with_healthy_invoices()
    world.now += 5 * HOUR
    world.model(*HEALTHY[1:], row("U", "A"))
    world.issue(row("U", "A"), row("V", "B"), row("W", "B"))
    world.log(row("U", "A"))
    world.hand.create(world.settings.items_table, "id STRING, rfc STRING")
    world.syntage.add_item(invoice_of(row("U", "A", id="item")))

    materialize_all(world, rfcs=["A"])

    assert sorted((gap["layer"], gap["id"]) for gap in world.table("faltantes_persistentes")) == [
        ("ingestion", "id-u-a"),
        ("items", "item"),
        ("source", "id-v-b"),
        ("source", "id-w-b"),
        ("transform", "id-h1-healthy1"),
    ]
    assert results(world) == [(layer, "completo") for layer in ("ingestion", "source", "transform", "items")]
    assert [one["rfc"] for one in world.table("items_source_consistency_detail")] == ["a"]


def test_materialize_all_leaves_out_items_and_says_why(world):
    result = materialize_all(world)
    materialized = {event.asset_key.path[-1] for event in result.get_asset_materialization_events()}
    assert {"faltantes_persistentes", "health", SUMMARY.path[-1]} <= materialized
    assert not [name for name in materialized if name.startswith("items")]
    [observed] = result.get_asset_observation_events()
    assert "items is left out" in observed.asset_observation_data.asset_observation.description
    assert status(world)[0] == 0


def test_so_it_does_a_layer_that_is_not_due_yet(world):
    world.now = NOW
    materialize_all(world)
    assert results(world) == [("ingestion", "completo")]


def test_in_a_backfill_the_partitions_of_items_say_that_it_was_left_out(world):
    job = world.definitions().resolve_implicit_global_asset_job_def()
    keys = list(job.asset_layer.executable_asset_keys)
    options = {"partition_key": TODAY, "asset_selection": keys, "tags": {"dagster/backfill": "made-up"}}
    events = job.execute_in_process(instance=world.instance(), **options).get_asset_materialization_events()
    assert set(keys) <= {event.asset_key for event in events}
    assert {"left out" in e.materialization.description for e in events if e.asset_key.path[0] == "items"} == {True}


def test_a_run_that_is_resumed_after_its_failure_alerts_of_what_it_finds(world, hook):
    def materialize(**options):
        job = world.definitions().resolve_job_def("ingestion")
        job.execute_in_process(instance=world.instance(), partition_key=TODAY, raise_on_error=False, **options)
        world.tick()

    world.serve().log(row("U", "A"))
    world.given["alert_min"], world.elk_fault = 1, lambda request, reply: Reply.of({}, 401)
    materialize()
    world.elk_fault = lambda request, reply: reply
    keys = world.definitions().resolve_job_def("ingestion").asset_layer.executable_asset_keys
    materialize(asset_selection=list(keys - {dg.AssetKey(["ingestion", "log_snapshot"])}))
    assert hook.titles == ["ingestion failed", "ingestion: 1 new gap, 1 open (and 1 more)"]
