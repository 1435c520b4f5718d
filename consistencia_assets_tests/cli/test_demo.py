"""The demo as a new user meets it: on the terminal, then in a browser."""

import json
import os
import re
import shutil
import subprocess
import sys
from urllib.parse import quote

import duckdb
import pytest
from playwright.sync_api import expect

from consistencia_assets.core.errors import Refused
from consistencia_assets.demo.folders import demo_in_use, start_afresh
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


@pytest.mark.slow
def test_the_week_tells_its_incident_and_leaves_a_few_gaps_to_repair(demo):
    told = (demo[1] / "demo.log").read_text()
    assert re.search(
        r"Friday.*\n +ingestion +0 missing.*\n +source +6 missing.*peñ020202bb2, 1 with a wrong value", told
    )
    assert re.search(r"First pass: .* leaves [1-9]\d* open.\n +Second pass: .* leaves 0 open", told)
    with duckdb.connect(demo[1] / ".consistencia" / "demo" / "warehouse.duckdb") as warehouse:
        ended = warehouse.sql("SELECT layer, count(*) FROM report.faltantes_persistentes GROUP BY 1").fetchall()
    assert ended == [("source", 5)]


@pytest.mark.slow
def test_the_commands_go_on_from_the_week_and_a_repair_lasts(demo, tmp_path):
    home = tmp_path / ".consistencia" / "demo"
    shutil.copytree(demo[1] / ".consistencia" / "demo", home, ignore=shutil.ignore_patterns("dagster"))

    def command(line, folder):
        arguments = [sys.executable, "-m", "consistencia_assets.cli", *line.split()]
        return subprocess.run(arguments, cwd=folder, capture_output=True, text=True)

    listed = command("investigate --layer source", tmp_path)
    assert (listed.returncode, listed.stderr) == (0, f"This is the made-up data of the demo in {home}.\n")
    assert "dem000001xx1" in listed.stdout
    assert command("reprocess --publish", home).returncode == 0
    assert json.loads(command("run ingestion --json", home).stdout)["faltantes_uuid"] == 0


@pytest.mark.parametrize("own", ["consistencia.yaml", ".env", ".consistencia/warehouse.duckdb"])
def test_a_demo_never_takes_the_place_of_the_users_own_systems(tmp_path, monkeypatch, own):
    monkeypatch.chdir(tmp_path)
    start_afresh(home := tmp_path / ".consistencia" / "demo")
    assert demo_in_use() == home
    (tmp_path / own).write_text("GCP_PROJECT_ID=made-up")
    assert demo_in_use() is None


@pytest.mark.slow
def test_a_schedule_can_be_previewed(page):
    page.goto("/locations/consistencia/schedules/source_schedule")
    expect(page.get_by_text("Runs source, which asks:").first).to_be_visible()
    page.get_by_role("button", name="Preview tick result").click()
    page.get_by_role("button", name="Continue").click()
    expect(page.get_by_role("dialog").get_by_text("1 run request")).to_be_visible()


def red(page):
    """The groups of the lineage that count a failed asset."""
    page.goto("/asset-groups")
    expect(page.get_by_text("search_index", exact=True).last).to_be_visible()
    query = "{ assetNodes { groupName assetChecksOrError { ... on AssetChecks { checks { name %s } } } } }"
    result = "executionForLatestMaterialization { status evaluation { severity } }"
    failed = {"status": "FAILED", "evaluation": {"severity": "ERROR"}}
    return {
        node["groupName"]
        for node in graphql(page.url.removesuffix("/asset-groups"), query % result)["assetNodes"]
        if failed in [check["executionForLatestMaterialization"] for check in node["assetChecksOrError"]["checks"]]
    }


def launch(page, job, config):
    page.goto(f"/locations/consistencia/jobs/{job}/playground/setup?config={quote(json.dumps(config))}")
    page.get_by_role("button", name="Launch Run").click()


@pytest.mark.slow
def test_a_newcomer_goes_from_the_red_layer_through_a_mistake_and_a_plan_to_its_repair(page):
    assert red(page) == {"source", "gaps", "monitoring"}
    page.goto("/assets/health?view=checks&checkDetail=no_open_gap")
    expect(page.get_by_text("Gaps are open: 5 in source. Urgent")).to_be_visible()
    page.goto("/assets/report/invoices_source_consistency_summary?view=checks&checkDetail=no_persistent_gap")
    expect(page.get_by_text("Urgent. Next: launch the job reprocess")).to_be_visible()
    for config, said in (
        ({"canary_wait": -1}, "`canary_wait` is from 0 to 3600 seconds"),
        ({}, "Nothing was sent: this is only a plan. It would send 5 messages"),
        ({"publish": True}, "Sent 5 of 5 messages"),
    ):
        launch(page, "reprocess", {"ops": {"reprocess_gaps": {"config": config}}})
        expect(page.get_by_text(said).first).to_be_visible()
    launch(page, "verify", {})
    expect(page.get_by_text("closed now, 0 open").first).to_be_visible()
    assert red(page) == set()


@pytest.mark.slow
def test_the_lineage_leads_to_a_failed_check_its_rfcs_and_the_chart(page):
    page.goto("/locations/consistencia/asset-groups/ingestion")
    for asset in ("log_snapshot", "index_snapshot", "findings", "watermark"):
        expect(page.get_by_text(asset, exact=True).first).to_be_visible()
    page.goto(f"{SUMMARY}?view=checks&checkDetail=no_anomalies")
    expect(page.get_by_text(re.compile("3 duplicated. Not urgent.* Next: "))).to_be_visible()
    expect(page.get_by_text("gra010101aa1").first).to_be_visible()
    page.goto(f"{SUMMARY}?view=partitions&partition=2026-07-26")
    for shown in ("In the index: 2,464 missing.", "Missing (faltantes)", "5. A few of the keys"):
        expect(page.get_by_text(shown).first).to_be_visible()
    page.get_by_text("[Show Markdown]").click()
    expect(page.get_by_alt_text("Missing by day of issue")).to_be_visible()
    page.goto("/locations/consistencia/jobs/ingestion/runs")
    expect(page.get_by_text("2026-07-22", exact=True)).to_be_visible()


@pytest.mark.slow
def test_the_watermarks_are_fresh(demo):
    def states():
        nodes = graphql(demo[0], "{ assetNodes { freshnessStatusInfo { freshnessStatus } } }")["assetNodes"]
        return [node["freshnessStatusInfo"]["freshnessStatus"] for node in nodes if node["freshnessStatusInfo"]]

    assert wait_until(lambda: states().count("HEALTHY") == 4, "the freshness daemon")


@pytest.mark.slow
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
