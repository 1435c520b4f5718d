"""The product is a guest, in a Dagster instance and in the folder that is its home."""

import os
import time
from datetime import timedelta

import dagster as dg
import pytest

from consistencia_assets.defs.jobs import upkeep
from consistencia_assets_tests.support.world import DAY, row

SUMMARY = dg.AssetKey(["report", "invoices_ingestion_consistency_summary"])
TODAY = "2026-07-24"


@pytest.fixture
def world(world):
    world.given["dagster_home"] = world.folder / "theirs"
    world.given["dagster_home"].mkdir()
    return world.with_healthy_invoices()


@dg.asset(group_name="ingestion")
def their_table():
    pass


@dg.asset
def their_failure():
    raise RuntimeError("password=hunter2")


def with_theirs(world, **theirs):
    return dg.Definitions.merge(world.definitions(), dg.Definitions(**theirs))


def test_housekeeping_deletes_only_runs_that_are_ours_alone(world, monkeypatch):
    instance = world.instance()
    theirs = dg.materialize([their_table], instance=instance)
    same_name = dg.GraphDefinition("ingestion").to_job().execute_in_process(instance=instance)
    job = with_theirs(world, assets=[their_table]).resolve_implicit_global_asset_job_def()
    ours = dg.AssetKey(["ingestion", "log_snapshot"])
    shared, _ = (
        job.execute_in_process(instance=instance, partition_key=TODAY, asset_selection=keys)
        for keys in ([ours, their_table.key], [ours])
    )
    assert world.cli("run", "ingestion").returncode == 0

    monkeypatch.setattr(upkeep, "RUN_HISTORY", timedelta(0))
    # With no retention at all, the job `housekeeping` would delete its own run while that is under way.
    upkeep.clean_up(instance, world.systems())

    assert set(instance.get_run_ids()) == {theirs.run_id, same_name.run_id, shared.run_id}
    assert len(instance.fetch_materializations(their_table.key, limit=5).records) == 2


def test_another_projects_failure_is_no_alert_even_in_a_run_beside_ours(world, hook):
    instance = world.instance()
    dg.materialize([their_failure], instance=instance, raise_on_error=False)
    job = with_theirs(world, assets=[their_failure]).resolve_implicit_global_asset_job_def()
    keys = [dg.AssetKey(["ingestion", "log_snapshot"]), their_failure.key]
    job.execute_in_process(instance=instance, partition_key=TODAY, asset_selection=keys, raise_on_error=False)
    world.tick()
    assert ([run.is_failure for run in instance.get_runs()], hook.titles) == ([True, True], [])


def test_a_users_own_checks_neither_stop_our_alerts_nor_speak_through_them(world, hook):
    @dg.asset_check(asset=SUMMARY)
    def theirs():
        return dg.AssetCheckResult(passed=False)

    @dg.asset_check(asset=SUMMARY)
    def broken():
        raise RuntimeError("password=hunter2")

    world.given["alert_min"] = 1
    world.log(row("U", "A"))
    job = with_theirs(world, assets=[their_table], asset_checks=[theirs, broken]).resolve_job_def("ingestion")
    result = job.execute_in_process(instance=world.instance(), partition_key=TODAY, raise_on_error=False)
    world.tick()
    [body] = hook.bodies
    assert ("1 new gap, 1 open" in body, "hunter2" in body) == (True, False)
    assert "their_table" not in {event.step_key for event in result.all_events}


def test_no_dagster_yaml_is_written_into_a_dagster_home_that_the_user_set(world):
    assert [world.cli(*command).returncode for command in (["run", "ingestion"], ["status"])] == [0, 0]
    assert not (world.given["dagster_home"] / "dagster.yaml").exists()


def test_a_home_with_the_users_own_files_keeps_them(world):
    del world.given["dagster_home"]
    home, long_ago = world.settings.consistencia_home, time.time() - 30 * DAY.total_seconds()
    theirs = {
        "work/thesis/chapter.tex": "Mine.",
        "work/notes.txt": "Mine.",
        "work/6f1c2a90-aaaa-4bbb-8ccc-0123456789ab/data.parquet": "Mine.",
        "dagster/dagster.yaml": "telemetry: {enabled: false}",
    }
    for name, text in theirs.items():
        (home / name).parent.mkdir(parents=True, exist_ok=True)
        (home / name).write_text(text)
    world.find()
    assert len(list((home / "work").iterdir())) > 3
    for path in (home / "work").iterdir():
        os.utime(path, (long_ago, long_ago))

    world.definitions().resolve_job_def("housekeeping").execute_in_process(instance=world.instance())

    assert {name: (home / name).read_text() for name in theirs} == theirs
    assert len(list((home / "work").iterdir())) == 3
