import re
from datetime import UTC, datetime
from zoneinfo import ZoneInfo

import dagster as dg
import pytest

from consistencia_assets.defs import build
from consistencia_assets.defs.jobs.upkeep import forget_runs
from consistencia_assets.defs.runs.failures import cause_of_failure
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets_tests.layers.test_items import plant
from consistencia_assets_tests.support.indices import spoil_pages, time_out
from consistencia_assets_tests.support.servers import Reply
from consistencia_assets_tests.support.world import DAY, HEALTHY, HOUR, NOW, WINDOW_END, row

TODAY = "2026-07-24"
PUBLISH = [
    ["report", f"invoices_ingestion_consistency_{part}"] for part in ("summary", "detail", "missing", "anomalies")
]
LOG, INDEX, FINDINGS = (["ingestion", name] for name in ("log_snapshot", "index_snapshot", "findings"))


@pytest.fixture
def world(world):
    return world.with_healthy_invoices()


def materialize(world, *keys, job="ingestion", partition=TODAY, **options):
    selection = [dg.AssetKey(key) for key in keys] or None
    return (
        world.definitions()
        .resolve_job_def(job)
        .execute_in_process(
            instance=world.instance(),
            partition_key=partition,
            asset_selection=selection,
            raise_on_error=False,
            **options,
        )
    )


def failed_checks(result):
    """Of the checks that the run's own steps reported."""
    return {one.check_name: one.severity.value for one in result.get_asset_check_evaluations() if not one.passed}


def failing_now(world):
    keys = list(world.definitions().resolve_asset_graph().asset_check_keys)
    records = world.instance().event_log_storage.get_latest_asset_check_execution_by_key(keys)
    return {key.name: one.evaluation.severity.value for key, one in records.items() if not one.evaluation.passed}


def materialized(result):
    return {
        event.asset_key.path[-1]: event.materialization.metadata for event in result.get_asset_materialization_events()
    }


def test_every_asset_is_described_and_only_what_certifies_has_a_freshness_policy(world):
    world.given["model_asset_key"] = "dbt/invoices"
    definitions = world.definitions()
    dg.Definitions.validate_loadable(definitions)
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    assert all(spec.description for spec in specs.values())
    for key, spec in specs.items():
        if key.startswith("report/") or key.endswith("snapshot"):
            schema = spec.metadata["table_columns" if key.endswith("summary") else "dagster/column_schema"]
            assert all(column.description for column in schema.columns), key
    assert {key for key, spec in specs.items() if spec.freshness_policy} == {
        *(f"{layer}/watermark" for layer in ("ingestion", "source", "transform")),
        "report/faltantes_persistentes",
    }
    assert dg.AssetKey(["dbt", "invoices"]) in [dep.asset_key for dep in specs["transform/model_snapshot"].deps]


@pytest.mark.parametrize(("layer", "cron"), [("ingestion", "0 4"), ("source", "30 6"), ("transform", "0 8")])
def test_a_schedule_runs_the_partition_of_its_own_date(world, layer, cron):
    world.now = None
    definitions = world.definitions()
    schedule = definitions.resolve_schedule_def(f"{layer}_schedule")
    assert (schedule.cron_schedule, schedule.execution_timezone) == (f"{cron} * * *", "America/Mexico_City")
    minute, hour = map(int, cron.split())
    context = dg.build_schedule_context(
        scheduled_execution_time=datetime(2026, 7, 24, hour, minute, tzinfo=ZoneInfo("America/Mexico_City")),
        repository_def=definitions.get_repository_def(),
    )
    assert [request.partition_key for request in schedule.evaluate_tick(context).run_requests] == [TODAY]


def test_each_check_fails_on_its_fault_with_its_severity(world):
    assert failed_checks(materialize(world)) == {}
    world.given |= {"alert_min": 2, "persistence_days": 1}
    world.log(row("U", "A"), row("V", "A"), row("loading", "B", load_dts=NOW), row(None, "A"))
    world.index(row("W", "B"))

    result = materialize(world)

    assert result.success
    assert failing_now(world) == {
        "nothing_missing": "WARN",
        "no_anomalies": "WARN",
        "no_mass_loss": "ERROR",
        "nothing_newly_quarantined": "ERROR",
        "no_other_urgent_check": "ERROR",
        "no_persistent_gap": "ERROR",
        "no_open_gap": "ERROR",
    }
    summary = materialized(result)["invoices_ingestion_consistency_summary"]
    assert summary["faltantes_uuid"].value == 3
    assert list(summary)[:2] == ["1. Result", "2. Missing or wrong"]
    assert summary["1. Result"].value.startswith("In the index: 3 missing")
    assert summary["3. Counts"].records[0].data == {"what": "Missing", "count": 3, "column": "faltantes_uuid"}
    worst = [(record.data["rfc"], record.data["Missing (faltantes)"]) for record in summary["4. Worst clients"].records]
    assert worst == [("a", 2), ("b", 1)]
    assert {record.data["uuid"] for record in summary["5. A few of the keys"].records} == {"u", "v", "loading"}
    for check in result.get_asset_check_evaluations():
        assert check.passed or re.search(r"(?i)\. (not )?urgent.* Next: ", check.description)
        assert check.passed or any(title.endswith("Query for all") for title in check.metadata)
    assert "data:image/svg+xml" in summary["missing_by_day_of_issue"].value


def test_a_load_in_progress_is_no_mass_loss(world):
    world.given["alert_min"] = 1
    world.log(row("loading", "B", load_dts=NOW))
    materialize(world)
    assert failing_now(world) == {"nothing_missing": "WARN", "no_open_gap": "WARN"}


def test_a_negative_count_blocks_publishing_even_when_that_is_launched_by_itself(world, monkeypatch):
    honest = InvoiceLayer.summarise
    monkeypatch.setattr(InvoiceLayer, "summarise", lambda *given: {**honest(*given), "faltantes_uuid_aprox": -1})
    blocked = materialize(world)
    assert (blocked.success, failed_checks(blocked)) == (False, {"no_negative_counts": "ERROR"})
    assert "no_negative_counts" in cause_of_failure(blocked.all_events)
    assert "contradict themselves" in cause_of_failure(materialize(world, *PUBLISH).all_events)
    assert world.row_counts() == {}


def test_a_range_is_one_backfill_that_certifies_nothing(world):
    tags = {"dagster/asset_partition_range_start": "2026-07-20", "dagster/asset_partition_range_end": "2026-07-23"}
    result = materialize(world, partition=None, tags=tags)
    [summary] = world.table("invoices_ingestion_consistency_summary")
    assert (result.success, summary["mode"], summary["window_end"]) == (True, "elk-backfill", WINDOW_END - DAY)
    assert "watermark" not in materialized(result)
    assert "faltantes_persistentes" in materialized(result)


def test_now_in_the_launchpad_looks_at_the_present(world):
    world.now += 5 * HOUR
    result = materialize(world, run_config={"ops": {"ingestion__log_snapshot": {"config": {"now": True}}}})
    assert materialized(result)["watermark"]["window_end"].value == (world.now - 3 * HOUR).timestamp()


@pytest.mark.slow
def test_steps_launched_apart_never_mix_two_readings(world):
    def reads_again(*keys):
        result = materialize(world, *keys)
        assert result.success
        return "log_snapshot" in materialized(result)

    assert reads_again(FINDINGS)
    materialize(world, LOG)
    assert reads_again(FINDINGS)
    materialize(world, LOG)
    assert not reads_again(INDEX, FINDINGS)
    assert not reads_again(*PUBLISH)
    # Publishing has dropped the snapshots.
    assert reads_again(INDEX, FINDINGS)
    world.now += 3 * HOUR
    assert reads_again(*PUBLISH)


@pytest.mark.parametrize(
    ("fault", "retries", "succeeds"),
    [(spoil_pages(time_out, times=1), 1, True), (lambda request, reply: Reply.of({}, 401), 0, False)],
    ids=["transient", "lasting"],
)
def test_only_a_transient_fault_is_retried(world, monkeypatch, fault, retries, succeeds):
    monkeypatch.setattr(build, "RETRY_AFTER", 0 * HOUR)
    world.serve().elk_fault = fault
    result = materialize(world)
    assert (sum(event.is_step_up_for_retry for event in result.all_events), result.success) == (retries, succeeds)


@pytest.mark.slow
def test_health_and_housekeeping_touch_no_report(world):
    world.log(row("U", "A"))
    for _ in range(2):
        materialize(world)
    before = world.row_counts()
    world.now += 2 * DAY
    result = materialize(world, job="check_health", partition=None)
    assert failed_checks(result) == {"no_open_gap": "WARN", "every_layer_certified": "ERROR"}
    health = materialized(result)["health"]
    assert (health["stale_layers"].value, health["open_gaps"].value) == (1, 1)

    assert materialize(world, job="housekeeping", partition=None).success
    instance = world.instance()
    assert len(instance.get_runs()) == 4
    assert forget_runs(instance, datetime.now(UTC) + DAY) == 4
    assert (instance.get_runs(), world.row_counts()) == ([], before)


def test_health_is_red_for_a_degraded_source(world):
    world.serve().elk_fault = lambda request, reply: Reply.of({}, 401)
    for _ in range(3):
        materialize(world)
    assert "no_degraded_source" in failed_checks(materialize(world, job="check_health", partition=None))


def test_a_repair_turns_its_layer_green_without_waiting_for_a_run(world):
    world.given |= {"alert_min": 1, "persistence_days": 1}
    world.log(lost := row("U", "A"))
    materialize(world)
    materialize(world, job="verify", partition=None)
    assert len(failing_now(world)) == 4
    world.index(lost)
    materialize(world, job="verify", partition=None)
    assert failing_now(world) == {}


MISTAKES = [
    ("ingestion", {"from_time": "2026-07-01"}, "`from_time` and `to_time` go together"),
    ("ingestion", {"from_time": "x", "to_time": "y"}, "`from_time`: 'x' is not a date or a time. Write it as 2026"),
    ("ingestion", {"rfcs": ["HEALTHY11"]}, "The nearest is healthy1"),
    ("reprocess", {"canary_wait": -1.0}, "`canary_wait` is from 0 to 3600 seconds, such as 600"),
    ("reprocess", {"layer": "ingest"}, "`layer`: There is no layer 'ingest'. The layers are ingestion"),
    ("reprocess", {"load_dts_desde": "01/02/2026"}, "`load_dts_desde`: '01/02/2026' can be read as more than one"),
    ("ack", {"reason": "gone"}, "Name a gap in `record_keys`, a group with `groups`"),
]


@pytest.mark.slow
def test_a_mistake_in_the_launchpad_names_its_field_and_spoils_nothing(world, hook, subtests):
    instance, definitions = world.instance(), world.definitions()
    graph = definitions.resolve_asset_graph()

    def shown():
        checks = {key: instance.get_latest_asset_check_evaluation_record(key) for key in graph.asset_check_keys}
        days = [
            instance.get_status_by_partition(dg.AssetKey(key), [TODAY], graph.get(dg.AssetKey(key)).partitions_def)
            for key in (LOG, INDEX, FINDINGS, *PUBLISH, ["report", "faltantes_persistentes"])
        ]
        return {key: record and record.status.value for key, record in checks.items()}, days

    materialize(world)
    before = shown()
    for job, config, said in MISTAKES:
        step, day = ("ingestion__log_snapshot", TODAY) if job == "ingestion" else (f"{job}_gaps", None)
        with subtests.test(said):
            result = materialize(world, job=job, partition=day, run_config={"ops": {step: {"config": config}}})
            world.tick()
            assert said in cause_of_failure(result.all_events)
            assert (result.success, shown(), hook.titles) == (False, before, [])


def test_a_plan_says_that_nothing_was_sent_and_what_would_send_it(world):
    world.start_pipeline()
    world.log(row("U", "A"))
    world.run()
    said = []
    for config in ({}, {"publish": True, "canary_wait": 0.0}):
        run_config = {"ops": {"reprocess_gaps": {"config": config}}}
        run_id = materialize(world, job="reprocess", partition=None, run_config=run_config).run_id
        said += [one.user_message for one in world.instance().all_logs(run_id) if "1 message" in one.user_message]
    assert re.fullmatch(r"Nothing was sent.* It would send 1 message.* a \(1\)\. .*`publish: true`\.", said[0])
    assert re.fullmatch(r"Sent 1 .*the job `verify`.*", said[1])


def test_a_mass_loss_is_urgent_until_it_is_mended_however_often_the_layer_runs(world):
    world.given["alert_min"] = 2
    world.log(row("U", "A"), row("V", "A"))
    for _ in range(2):
        materialize(world)
        assert failing_now(world) == {
            "nothing_missing": "WARN",
            "no_mass_loss": "ERROR",
            "no_open_gap": "ERROR",
        }
        world.now += HOUR


def test_a_mistake_in_one_layer_of_several_cancels_the_run(world):
    world.now += 5 * HOUR
    world.model(*HEALTHY)
    graph = world.definitions().resolve_asset_graph()
    keys = [
        key.path for key in graph.materializable_asset_keys if graph.get(key).group_name in ("ingestion", "transform")
    ]
    mistake = {"ops": {"ingestion__log_snapshot": {"config": {"from_time": "yesterday"}}}}
    result = materialize(world, *keys, job="__ASSET_JOB", run_config=mistake)
    assert "invoices_transform_consistency_summary" in materialized(result)
    assert world.instance().get_run_by_id(result.run_id).status == dg.DagsterRunStatus.CANCELED


@pytest.mark.parametrize("tags", [{}, {"dagster/backfill": "made-up"}])
def test_a_run_that_leaves_items_out_keeps_its_urgent_gaps_in_view(world, tags):
    plant(world, [("A", "lost"), ("A", "stored")], [("A", "stored")])
    world.run("items", rfcs=("a",))
    graph = world.definitions().resolve_asset_graph()
    keys = [key.path for key in graph.materializable_asset_keys if graph.get(key).group_name in ("ingestion", "items")]
    materialize(world, *keys, job="__ASSET_JOB", tags=tags)
    check = dg.AssetCheckKey(dg.AssetKey(["report", "items_source_consistency_summary"]), "no_persistent_gap")
    assert world.instance().get_latest_asset_check_evaluation_record(check).status.value == "FAILED"
