"""The pages as someone on call sees them, after an acknowledgement, a mistake, and a press of Materialize."""

import pytest
from playwright.sync_api import expect

from consistencia_assets_tests.state.actions import WRONG_YEAR
from consistencia_assets_tests.state.office import Office
from consistencia_assets_tests.state.screens import OPEN, SUMMARY
from consistencia_assets_tests.support.browser import browser_page
from consistencia_assets_tests.support.dagster_ui import consistencia, graphql
from consistencia_assets_tests.support.servers import wait_until
from consistencia_assets_tests.support.world import World, row

# With no feed, the daemon has no cycle to launch meanwhile.
DECLARED = """
    layers: {ingestion: {}}
    comparisons: {payments: {source: {table: shop.a}, target: {table: shop.b}, key: id, schedule: null}}
"""


@pytest.fixture(scope="module")
def office(tmp_path_factory):
    with World(tmp_path_factory.mktemp("office"), alert_min=2) as world:
        made = Office(world)
        world.declare(DECLARED)
        made.launch("ingestion")
        yield made


@pytest.fixture(scope="module")
def url(office):
    with consistencia("ui", office.world.folder, office.world.environment()) as address:
        yield address


@pytest.fixture(scope="module")
def page(url):
    with browser_page(base_url=url) as opened:
        yield opened


def shows(page, asset, text):
    page.goto(f"/assets/{asset}")
    expect(page.get_by_text(text).first).to_be_visible()


@pytest.mark.slow
def test_health_and_the_gaps_follow_a_run_an_acknowledgement_and_its_undoing(office, page):
    office.fill("b", office.payments[5:])
    office.launch("payments")
    shows(page, "health", "Gaps are open: 5 in `payments`. Urgent.")
    office.launch("ack", layer="payments", reason="known")
    shows(page, "health", "All is well. 5 gaps are acknowledged.")
    page.goto(f"/assets/{OPEN}")
    expect(page.get_by_role("row").filter(has_text="aceptados").first).to_contain_text("5")
    office.launch("ack", layer="payments", undo=True)
    shows(page, "health?view=checks&checkDetail=no_open_gap", "Gaps are open: 5 in payments. Urgent.")


@pytest.mark.slow
def test_a_wrong_year_turns_nothing_red_and_materialize_on_the_summary_gives_a_new_result(office, url, page):
    refused = office.launch("ingestion", **WRONG_YEAR, dry_run=True)
    page.goto(f"/runs/{refused.run_id}")
    expect(page.get_by_text("Are those the right dates?").first).to_be_visible()
    nodes = graphql(url, "{ assetNodes { partitionStats { numFailed } } }")["assetNodes"]
    assert {node["partitionStats"]["numFailed"] for node in nodes if node["partitionStats"]} == {0}

    office.world.log(row("U", "HEALTHY1"))
    page.goto(f"/assets/{SUMMARY}")
    page.get_by_role("button", name="Materialize").first.click()
    # Dagster says that the report's other tables are materialized too.
    page.get_by_role("button", name="Confirm").click()
    days = page.get_by_role("dialog").get_by_role("textbox").first
    days.fill(office.day())
    days.press("Enter")
    page.get_by_role("dialog").get_by_role("button", name="Launch").click()
    wait_until(lambda: office.instance.get_runs(limit=1)[0].run_id != refused.run_id, "the run")
    page.goto(f"/runs/{office.instance.get_runs(limit=1)[0].run_id}")
    expect(page.get_by_text("Result of ingestion:").first).to_be_visible()
    shows(page, SUMMARY, "1 missing")
    shows(page, "health", "1 in `ingestion`")
