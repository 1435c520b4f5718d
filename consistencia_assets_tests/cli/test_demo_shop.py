"""The shop's demo as a new user meets it: on the terminal, then in a browser."""

import os
import subprocess
import sys

import duckdb
import pytest
from playwright.sync_api import expect

from consistencia_assets.demo.shop.project import shop_configuration
from consistencia_assets_tests.support.browser import browser_page
from consistencia_assets_tests.support.dagster_ui import graphql, has_loaded
from consistencia_assets_tests.support.servers import Reply, free_port, running, serve

EXTRAS = ("adbc_driver_postgresql", "cassandra", "googleapiclient", "imap_tools")


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The UI's URL and the working folder. No extra can be imported, and no system that is set may be reached."""
    folder, reached, port = tmp_path_factory.mktemp("shop"), [], free_port()
    (absent := folder / "absent").mkdir()
    for name in EXTRAS:
        (absent / f"{name}.py").write_text("raise ImportError")
    (folder / ".env").write_text("GCP_PROJECT_ID=made-up\nWINDOW_DAYS=nonsense\n")
    (folder / "consistencia.yaml").write_text("nonsense")
    with serve(lambda request: reached.append(request) or Reply.of({}, 500)) as trap:
        environment = os.environ | dict.fromkeys(("HEARTBEAT_URL", "BIGQUERY_EMULATOR_HOST", "SYNTAGE_URL"), trap)
        for name, scheme in (("SHOP_URL", "postgresql"), ("MAIL_URL", "imap"), ("ALERT_URLS", "json")):
            environment[name] = trap.replace("http", scheme)
        environment["DAGSTER_HOME"] = str(folder / "theirs")
        environment["PYTHONPATH"] = os.pathsep.join(filter(None, [str(absent), os.environ.get("PYTHONPATH")]))
        command = [sys.executable, "-m", "consistencia_assets.cli", "demo", "shop", "--port", str(port)]
        url = f"http://127.0.0.1:{port}"
        with running(command, folder / "demo.log", lambda: has_loaded(url), env=environment, cwd=folder):
            yield url, folder
    assert (reached, (folder / "theirs").exists()) == ([], False)


def orders_that_differ(folder):
    """Without the product's engine."""
    home = folder / ".consistencia" / "demo-shop"
    with duckdb.connect(home / "shop.duckdb", read_only=True) as shop:
        source = shop.sql("SELECT id, status, total FROM orders").fetchall()
    with duckdb.connect(home / "warehouse.duckdb", read_only=True) as warehouse:
        copy = warehouse.sql("SELECT id, status, total FROM raw.orders WHERE _deleted_at IS NULL").fetchall()
    return len({row[0] for row in {*source} ^ {*copy}})


def test_the_cycle_misses_what_the_proof_mends(demo):
    told = " ".join((demo[1] / "demo.log").read_text().split())
    for said in (
        "300 new. 7 more commit late",
        "5 are refunded by hand, which leaves updated_at as it was. 3 are deleted.",
        "40 changed. Its columns have changed. Added to the copy, and filled: cuisine.",
        "300 new, 0 changed.",
        "39 new, 0 changed. New mail had 2 attachments: 1 loaded, 1 repeated. Quarantined 1.",
        "The copy has 7 missing, 3 surplus, 5 different.",
        "Mended: 7 missing, 3 surplus, 5 different. All 20,304 rows are equal.",
        "Mended: nothing. All 79 rows are equal.",
        "first open Catalog, then the asset health.",
    ):
        _, found, told = told.partition(said)
        assert found, said


def test_it_has_no_invoice_layer_whose_job_would_reach_a_system(tmp_path):
    assert [layer.name for layer in shop_configuration(tmp_path)[1].layers] == ["restaurants", "orders", "waste"]


@pytest.mark.slow
def test_a_newcomer_mends_the_drift_that_is_left(demo):
    url, folder = demo
    assert orders_that_differ(folder) == 6
    with browser_page(base_url=url) as page:
        page.goto("/jobs")
        page.get_by_role("link", name="prove_feeds").click()
        page.get_by_role("button", name="Materialize all").click()
        page.get_by_role("link", name="View", exact=True).click()
        expect(page.get_by_text("Success", exact=True).first).to_be_visible()
        page.goto("/assets/consistencia/orders")
        expect(page.get_by_text("Mended: 2 surplus, 4 different.")).to_be_visible()
    assert orders_that_differ(folder) == 0


def test_doctor_finds_nothing_wrong_in_the_demos_folder(demo):
    doctor = [sys.executable, "-m", "consistencia_assets.cli", "doctor"]
    assert subprocess.run(doctor, cwd=demo[1] / ".consistencia" / "demo-shop").returncode == 0


def test_no_asset_is_unsynced_or_missing_after_a_load(demo):
    url, folder = demo
    load = [sys.executable, "-m", "consistencia_assets.cli", "run", "orders", "--load-only"]
    subprocess.run(load, cwd=folder / ".consistencia" / "demo-shop", check=True)
    nodes = graphql(url, "{ assetNodes { assetKey { path } staleStatus assetMaterializations(limit: 1) { runId } } }")
    assert [
        one for one in nodes["assetNodes"] if one["staleStatus"] != "FRESH" or not one["assetMaterializations"]
    ] == []
