"""With another project's own resources, and with a check on its own asset."""

import os
from contextlib import contextmanager

import dagster as dg
import pytest
from dagster_duckdb import DuckDBResource
from dagster_gcp import BigQueryResource

from consistencia_assets import build_definitions
from consistencia_assets.core.errors import Refused
from consistencia_assets.defs.runs.ownership import ending_of, own_runs
from consistencia_assets.warehouse.bigquery import bigquery_client
from consistencia_assets_tests.compare.test_diff import create
from consistencia_assets_tests.support.world import RUNS, World

ORDERS = "SELECT n AS id, 10 AS total, now() AS sold FROM range(500) t(n)"
CHECK = dg.AssetCheckKey(dg.AssetKey(["marts", "orders"]), "consistencia_orders")


@pytest.fixture(autouse=True)
def _in_the_worlds_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("CONSISTENCIA_HOME", str(tmp_path / "home"))


def host(world, model, partitions=None, **options):
    """A project whose asset marts/orders is built by the query in `model`, and has a child."""
    create(world, source=ORDERS)

    @dg.asset(key=CHECK.asset_key, partitions_def=partitions)
    def orders():
        create(world, orders=model[0])

    @dg.asset(deps=[orders], partitions_def=partitions)
    def child(): ...

    sides = {"source": {"table": "t.source"}, "target": {"table": "t.orders", "asset": "marts/orders"}, "key": "id"}
    ours = build_definitions(
        {"comparisons": {"orders": sides | options}}, warehouse=DuckDBResource(database=str(world.hand.path))
    )
    jobs = [
        dg.define_asset_job("nightly", [orders, child]),
        dg.define_asset_job("only_the_check", dg.AssetSelection.checks(CHECK)),
    ]
    jobs += (
        []
        if partitions
        else [dg.define_asset_job("with_ours", dg.AssetSelection.assets(orders, child, ["consistencia", "orders"]))]
    )
    return dg.Definitions.merge(ours, dg.Definitions(assets=[orders, child], jobs=jobs))


def launch(world, definitions, job, **options):
    result = definitions.resolve_job_def(job).execute_in_process(
        instance=world.instance(), raise_on_error=False, **options
    )
    return result.success, {event.asset_key.to_user_string() for event in result.get_asset_materialization_events()}


def shown(world):
    return world.instance().event_log_storage.get_latest_asset_check_execution_by_key([CHECK])[CHECK].evaluation


@pytest.mark.parametrize("job", ["nightly", "with_ours"])
def test_a_blocking_check_stops_the_child_until_the_model_is_right(world, job):
    model = ["SELECT * REPLACE (11 AS total) FROM t.source"]
    definitions = host(world, model, blocking=True)
    succeeded, built = launch(world, definitions, job)
    assert (succeeded, "child" in built, "consistencia/orders" in built) == (False, False, True)
    assert (shown(world).passed, shown(world).severity.value) == (False, "ERROR")
    assert shown(world).description.startswith("Against t.source, 500 findings are open")
    assert "total" in str(shown(world).metadata)
    assert [run["resultado"] for run in world.table(RUNS)] == ["completo"]

    model[0] = "FROM t.source"
    succeeded, built = launch(world, definitions, job)
    assert (succeeded, "child" in built, shown(world).passed) == (True, True, True)


def test_without_blocking_the_child_is_built_and_our_own_jobs_keep_the_check_current(world):
    definitions = host(world, ["FROM t.source WHERE id > 0"])
    succeeded, built = launch(world, definitions, "nightly")
    assert (succeeded, "child" in built, shown(world).passed, shown(world).severity.value) == (
        True,
        True,
        False,
        "ERROR",
    )
    create(world, orders="FROM t.source")
    assert (launch(world, definitions, "consistencia_verify")[0], shown(world).passed) == (True, True)
    create(world, orders="FROM t.source WHERE id > 1")
    assert (launch(world, definitions, "consistencia_orders")[0], shown(world).passed) == (True, False)


def test_a_difference_is_no_failure_of_ours_to_alert_about(world):
    definitions = host(world, ["FROM t.source"], blocking=True)
    create(world, orders="FROM t.source WHERE id > 0")
    assert (launch(world, definitions, "consistencia_orders")[0], launch(world, definitions, "only_the_check")[0]) == (
        True,
        False,
    )
    assert ending_of(own_runs(world.instance())[0], []) is None


@pytest.mark.parametrize("partitions", [None, dg.StaticPartitionsDefinition(["north"])])
def test_a_comparison_with_a_window_joins_a_job_whatever_its_partitions(world, partitions):
    definitions = host(
        world, ["FROM t.source WHERE id > 0"], partitions, blocking=True, window={"column": "sold", "days": 5}
    )
    succeeded, built = launch(world, definitions, "nightly", partition_key=partitions and "north")
    assert (succeeded, "child" in built, shown(world).passed) == (False, False, False)
    assert [run["actual"] for run in world.table(RUNS)] == [True]


def test_the_check_names_a_child_that_the_same_step_has_built(world):
    create(world, a="SELECT 1 AS id", b="SELECT 2 AS id")

    @dg.multi_asset(
        specs=[dg.AssetSpec(CHECK.asset_key), dg.AssetSpec("child", deps=[CHECK.asset_key])], can_subset=True
    )
    def models(context):
        yield from (dg.MaterializeResult(asset_key=key) for key in sorted(context.selected_asset_keys, reverse=True))

    sides = {
        "source": {"table": "t.a"},
        "target": {"table": "t.b", "asset": "marts/orders"},
        "key": "id",
        "blocking": True,
    }
    ours = build_definitions(
        {"comparisons": {"orders": sides}}, warehouse=DuckDBResource(database=str(world.hand.path))
    )
    launch(
        world, dg.Definitions.merge(ours, dg.Definitions([models], jobs=[dg.define_asset_job("dbt", [models])])), "dbt"
    )
    assert "so not stopped: child." in shown(world).description


def test_blocking_is_refused_where_a_difference_could_pass_as_pending(world):
    with pytest.raises(ValueError, match="`blocking` with `settle`"):
        host(world, [], blocking=True, updated="sold", settle="10m")


FILES = {"comparisons": {"a": {"source": {"file": "a.csv"}, "target": {"file": "a.csv"}, "key": "id"}}}


def test_the_hosts_duckdb_is_the_warehouse_whatever_the_settings_say(world, monkeypatch):
    (world.folder / "a.csv").write_text("id\n1\n")
    monkeypatch.setenv("THEIR_FILE", str(world.folder / "theirs.duckdb"))
    monkeypatch.setenv("GCP_PROJECT_ID", "made-up")
    monkeypatch.setenv("BIGQUERY_EMULATOR_HOST", "127.0.0.1:9")
    definitions = build_definitions(FILES, warehouse=DuckDBResource(database=dg.EnvVar("THEIR_FILE")))
    assert launch(world, definitions, "consistencia_a")[0]
    with DuckDBResource(database=os.environ["THEIR_FILE"]).get_connection() as connection:
        assert connection.sql(f"SELECT resultado FROM report.{RUNS}").fetchall() == [("completo",)]


@pytest.mark.slow
def test_the_hosts_bigquery_gives_the_project_the_location_and_the_client(tmp_path, bigquery_settings, monkeypatch):
    with World(tmp_path, **bigquery_settings) as world:

        class OnTheEmulator(BigQueryResource):
            @contextmanager
            def get_client(self):
                client = bigquery_client(world.settings)
                client._location = self.location
                yield client

        (world.folder / "a.csv").write_text("id\n1\n")
        monkeypatch.setenv("REPORT_DATASET", world.settings.report_dataset)
        definitions = build_definitions(FILES, warehouse=OnTheEmulator(location="EU"))
        assert launch(world, definitions, "consistencia_a")[0]
        assert [run["resultado"] for run in world.table(RUNS)] == ["completo"]
        assert bigquery_client(world.settings).get_dataset(world.settings.report_dataset).location == "EU"


@pytest.mark.parametrize(
    ("resources", "cause"),
    [
        ({"warehouse": dg.FilesystemIOManager()}, "is a FilesystemIOManager"),
        ({"warehouse": DuckDBResource(database=":memory:")}, "must be a file"),
        ({"postgres": DuckDBResource(database="a.duckdb")}, "is a DuckDBResource"),
    ],
)
def test_any_other_resource_is_refused_when_the_definitions_load(resources, cause):
    with pytest.raises(Refused, match=cause):
        build_definitions(FILES, **resources)
