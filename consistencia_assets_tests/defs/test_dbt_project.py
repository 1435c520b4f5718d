"""The wheel in a real project of dagster-dbt and dbt-duckdb. `make test-all` installs both in .tools/dbt."""

import os
import subprocess
import textwrap

import duckdb
import pytest

from consistencia_assets_tests.support.servers import TOOLS, unavailable

PROGRAMS = TOOLS / "dbt" / "bin"
PROJECT = {
    "pyproject.toml": """
        [project]
        name = "shop"
        version = "0"
        [tool.dg]
        directory_type = "project"
        [tool.dg.project]
        root_module = "shop"
    """,
    "shop/__init__.py": "",
    "shop/definitions.py": """
        from pathlib import Path
        import dagster as dg

        defs = dg.load_from_defs_folder(project_root=Path(__file__).parents[1])
    """,
    "shop/defs/__init__.py": "",
    "shop/defs/models.py": """
        from pathlib import Path
        import dagster as dg
        from dagster_dbt import DbtCliResource, dbt_assets

        DBT = Path(__file__).parents[2] / "dbt"

        @dbt_assets(manifest=DBT / "target" / "manifest.json", select="orders")
        def checked_models(context, dbt: DbtCliResource):
            yield from dbt.cli(["build"], context=context).stream()

        @dbt_assets(manifest=DBT / "target" / "manifest.json", exclude="orders")
        def later_models(context, dbt: DbtCliResource):
            yield from dbt.cli(["build"], context=context).stream()

        @dg.definitions
        def models():
            return dg.Definitions([checked_models, later_models], resources={"dbt": DbtCliResource(project_dir=DBT)})
    """,
    "shop/defs/checks/orders.csv": "id,total\n1,9.50\n2,3\n",
    "shop/defs/checks/defs.yaml": """
        type: consistencia_assets.ComparisonsComponent
        attributes:
          feeds:
            raw_orders: {source: {file: orders.csv}, target: raw.orders, key: id}
          comparisons:
            orders:
              source: {table: raw.orders}
              target: {table: main.orders, asset: orders}
              key: id
              blocking: true
    """,
    "dbt/dbt_project.yml": "{name: shop, profile: shop, flags: {send_anonymous_usage_stats: false}}",
    "dbt/profiles.yml": """shop: {target: dev, outputs: {dev: {type: duckdb, path: "{{ env_var('DUCKDB_PATH') }}"}}}""",
    "dbt/models/sources.yml": "sources: [{name: raw, tables: [{name: orders}]}]",
    "dbt/models/orders.sql": """
        {{ config(materialized='table') }}
        SELECT id, total + {{ env_var('ERROR') }} AS total FROM {{ source('raw', 'orders') }} WHERE _deleted_at IS NULL
    """,
    "dbt/models/revenue.sql": "{{ config(materialized='table') }} SELECT SUM(total) AS total FROM {{ ref('orders') }}",
}


@pytest.mark.slow
def test_a_feed_loads_the_model_builds_and_a_wrong_model_stops_its_child(tmp_path):
    if not (PROGRAMS / "dg").exists():
        unavailable("dbt beside the wheel", "run `make test-all`")
    for name, text in PROJECT.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text(textwrap.dedent(text))
    warehouse = tmp_path / "shop.duckdb"
    duckdb.connect(warehouse).close()

    def run(*command, error=0):
        # The checkout is not on the path, so the wheel is what runs.
        environment = {"PATH": f"{PROGRAMS}:{os.environ['PATH']}", "PYTHONPATH": tmp_path, "DUCKDB_PATH": warehouse}
        environment |= {"DAGSTER_HOME": tmp_path, "ERROR": error, "DO_NOT_TRACK": 1, "DAGSTER_DISABLE_TELEMETRY": 1}
        environment |= {"DAGSTER_DG_UPDATE_CHECK_ENABLED": "false", "HOME": tmp_path, "NO_GCE_CHECK": "true"}
        given = {name: str(value) for name, value in environment.items()}
        return subprocess.run(
            command, env=given, cwd=tmp_path, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def tables():
        with duckdb.connect(warehouse) as db:
            return {name for (name,) in db.sql("SHOW TABLES").fetchall()}

    for command in ("dbt parse --project-dir dbt --profiles-dir dbt", "dg check yaml", "dg check defs"):
        ended = run(*command.split())
        assert ended.returncode == 0, ended.stdout[-3000:]
    launch = ("dg", "launch", "--assets", "raw/orders,orders,revenue")
    wrong = run(*launch, error=1)
    assert (wrong.returncode, "consistencia_orders" in wrong.stdout, tables()) == (1, True, {"orders"}), wrong.stdout[
        -3000:
    ]
    right = run(*launch)
    assert (right.returncode, tables()) == (0, {"orders", "revenue"}), right.stdout[-3000:]
