"""The demo as a new user meets it: on the terminal, then in a browser."""

import os
import re

import duckdb
import pytest
from playwright.sync_api import expect

from consistencia_assets.cli.demo import start_afresh
from consistencia_assets.core.errors import Refused
from consistencia_assets_tests.support.browser import browser_page
from consistencia_assets_tests.support.dagster_ui import consistencia, graphql
from consistencia_assets_tests.support.servers import Reply, serve, wait_until

SUMMARY = "/assets/report/invoices_ingestion_consistency_summary"


@pytest.fixture(scope="module")
def demo(tmp_path_factory):
    """The UI's URL and the working folder, whose settings name systems that must not be reached."""
    folder, reached = tmp_path_factory.mktemp("demo"), []
    with serve(lambda request: reached.append(request) or Reply.of({}, 500)) as trap:
        hosts = ("ELK_HOST", "SYNTAGE_URL", "HEARTBEAT_URL", "BIGQUERY_EMULATOR_HOST")
        (folder / ".env").write_text("GCP_PROJECT_ID=made-up\nWINDOW_DAYS=nonsense\n")
        configured = {**dict.fromkeys(hosts, trap), "DAGSTER_HOME": str(folder / "theirs")}
        with consistencia("demo", folder, {**os.environ, **configured}) as url:
            yield url, folder
    assert (reached, (folder / "theirs").exists()) == ([], False)


@pytest.fixture
def page(demo):
    with browser_page(base_url=demo[0]) as opened:
        yield opened


def test_the_week_tells_its_incident_and_ends_with_no_gap_open(demo):
    told = (demo[1] / "demo.log").read_text()
    assert re.search(
        r"Friday.*\n +ingestion +0 missing.*\n +source +6 missing.*peñ020202bb2, 1 with a wrong value", told
    )
    assert re.search(r"First pass: .* leaves [1-9]\d* open.\n +Second pass: .* leaves 0 open", told)
    with duckdb.connect(demo[1] / ".consistencia" / "demo" / "warehouse.duckdb") as warehouse:
        ended = warehouse.sql("SELECT DISTINCT layer, estado FROM report.faltantes_historial ORDER BY 1").fetchall()
    assert ended == [(layer, "resuelto") for layer in ("ingestion", "items", "source", "transform")]


def test_the_lineage_leads_to_a_failed_check_its_rfcs_and_the_chart(page):
    page.goto("/locations/consistencia/asset-groups/ingestion")
    for asset in ("log_snapshot", "index_snapshot", "findings", "watermark"):
        expect(page.get_by_text(asset, exact=True).first).to_be_visible()
    page.goto(f"{SUMMARY}?view=checks&checkDetail=no_anomalies")
    expect(page.get_by_text("3 anomalies.")).to_be_visible()
    expect(page.get_by_text("gra010101aa1")).to_be_visible()
    page.goto(f"{SUMMARY}?view=partitions&partition=2026-07-26")
    page.get_by_text("[Show Markdown]").click()
    expect(page.get_by_alt_text("Missing by day of issue")).to_be_visible()
    page.goto("/locations/consistencia/jobs/ingestion/runs")
    expect(page.get_by_text("2026-07-22", exact=True)).to_be_visible()


def test_the_watermarks_are_fresh(demo):
    def states():
        nodes = graphql(demo[0], "{ assetNodes { freshnessStatusInfo { freshnessStatus } } }")["assetNodes"]
        return [node["freshnessStatusInfo"]["freshnessStatus"] for node in nodes if node["freshnessStatusInfo"]]

    assert wait_until(lambda: states().count("HEALTHY") == 4, "the freshness daemon")


def test_a_backfill_over_a_range_finishes_as_one_run(demo, page):
    page.goto("/locations/consistencia/asset-groups/ingestion")
    page.get_by_role("button", name="Materialize all").click()
    dialog = page.get_by_role("dialog")
    dialog.get_by_role("textbox").first.fill("[2026-07-23...2026-07-26]")
    dialog.get_by_role("textbox").first.press("Enter")
    expect(dialog.get_by_text("4 partitions")).to_be_visible()
    dialog.get_by_role("button", name="Launch backfill").click()

    def finished():
        query = "{ partitionBackfillsOrError { ... on PartitionBackfills { results { status runs { status } } } } }"
        backfills = graphql(demo[0], query)["partitionBackfillsOrError"]["results"]
        return [backfill for backfill in backfills if backfill["status"] != "REQUESTED"]

    assert wait_until(finished, "the backfill") == [{"status": "COMPLETED_SUCCESS", "runs": [{"status": "SUCCESS"}]}]


def test_it_starts_afresh_but_deletes_only_what_it_made(tmp_path):
    start_afresh(tmp_path / "ours")
    (tmp_path / "ours" / "warehouse.duckdb").touch()
    start_afresh(tmp_path / "ours")
    assert not (tmp_path / "ours" / "warehouse.duckdb").exists()
    with pytest.raises(Refused, match="did not make"):
        start_afresh(tmp_path)
