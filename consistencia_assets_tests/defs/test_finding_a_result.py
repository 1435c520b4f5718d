"""A result is the first thing on its page and has a line in its run's log, and what is well has no warning colour."""

import logging
import re
import warnings
from datetime import UTC, date, datetime

import dagster as dg
import pytest
from playwright.sync_api import expect

from consistencia_assets.cli import status
from consistencia_assets.defs.assets.partitions import note_first_days, noted_first_days
from consistencia_assets_tests.layers.test_items import plant
from consistencia_assets_tests.support.browser import browser_page
from consistencia_assets_tests.support.dagster_ui import consistencia, graphql
from consistencia_assets_tests.support.world import DAY, World

DECLARATION = """
layers: {ingestion: {schedule: null}}
comparisons:
  orders:
    source: {table: shop.orders}
    target: {table: shop.copy}
    key: id
    window: {column: placed, days: 30}
    schedule: null
  totals: {source: {table: shop.orders}, target: {table: shop.orders}, key: id, schedule: null}
"""


def with_a_lost_order(world):
    world.with_healthy_invoices().declare(DECLARATION)
    orders = [{"id": number, "placed": world.now - 3 * DAY} for number in (1, 2, 3)]
    for table, rows in (("shop.orders", orders), ("shop.copy", orders[1:])):
        world.hand.create(table, "id INT64, placed TIMESTAMP")
        world.hand.insert(table, rows)
    return world


def result_lines(world):
    """The level and the text of each line with a result, in the log of the latest run."""
    instance = world.instance()
    entries = instance.all_logs(instance.get_runs(limit=1)[0].run_id)
    return [(entry.level, entry.user_message) for entry in entries if entry.user_message.startswith("Result of ")]


@pytest.mark.parametrize(
    ("arguments", "level", "opening"),
    [
        ("ingestion", logging.INFO, "In the index: nothing missing. 3 in the log. Covered: "),
        ("ingestion --date 2026-07-22", logging.INFO, "Backfill. In the index: nothing missing."),
        ("ingestion --rfc HEALTHY2", logging.INFO, "Spot check. For healthy2 only. In the index: nothing missing. 1 "),
        ("orders", logging.WARNING, "1 missing in "),
        ("orders --dry-run", logging.WARNING, "Dry run. 1 missing in "),
        ("orders --from 2026-07-01 --to 2026-07-23", logging.WARNING, "Backfill. 1 missing in "),
        ("totals", logging.INFO, "No difference in "),
    ],
)
def test_a_runs_log_has_its_result_and_says_what_kind_of_run_it_was(world, arguments, level, opening):
    with_a_lost_order(world).cli("run", *arguments.split())
    [(logged_at, line)] = result_lines(world)
    assert logged_at == level
    assert line.startswith(f"Result of {arguments.split()[0]}: {opening}")


def test_a_result_of_items_names_its_rfc(world):
    plant(world, [("A", "i1")], [("A", "i1")])
    world.cli("run", "items", "--rfc", "A")
    assert result_lines(world)[0][1].startswith("Result of items: For a only. ")


def first_partitions(world):
    """By the name of an asset, the first partition that the command `ui` would show."""
    note_first_days(world.instance(), world.settings, world.project)
    specs = world.definitions(first_days=noted_first_days(world.settings, world.project)).resolve_all_asset_specs()
    first = {spec.key.path[-1]: spec.partitions_def.get_first_partition_key() for spec in specs if spec.partitions_def}
    return first["orders"], first["findings"]


def test_partitions_start_with_a_layers_earliest_run_unless_the_user_sets_a_date(world):
    assert first_partitions(with_a_lost_order(world)) == ("2026-07-24", "2026-07-24")
    world.cli("run", "orders", "--date", "2026-07-22")
    world.now += DAY
    assert first_partitions(world) == ("2026-07-22", "2026-07-25")
    world.given["first_partition"] = date(2025, 3, 1)
    assert first_partitions(world) == ("2025-03-01", "2025-03-01")


def test_every_schedule_and_sensor_says_what_it_does(world):
    world.declare(
        """
        layers: {ingestion: {}}
        feed_cycle: {every: 90m}
        feeds: {orders: {source: {connection: SHOP_URL, table: orders}, target: raw.orders, key: id}}
        """
    )
    repository = world.definitions().get_repository_def()
    described = {one.name: one.description for one in (*repository.schedule_defs, *repository.sensor_defs)}
    assert len(described) == 8
    assert all(described.values())
    assert "90 minutes after the last cycle" in described["feed_cycle"]


@pytest.mark.parametrize("days_ahead", [-10, 0, 10])
def test_with_a_stopped_clock_every_tick_runs_the_current_partition(world, days_ahead):
    definitions = world.definitions()
    tick = datetime.now(UTC) + days_ahead * DAY
    context = dg.build_schedule_context(scheduled_execution_time=tick, repository_def=definitions.get_repository_def())
    [request] = definitions.resolve_schedule_def("source_schedule").evaluate_tick(context).run_requests
    assert request.partition_key == "2026-07-23"


def test_a_command_prints_no_warning_of_a_library(world, monkeypatch, recwarn):
    def noisy(as_json):
        warnings.simplefilter("always")
        warnings.warn("This will change.", FutureWarning, stacklevel=1)
        logging.Logger("library").warning("Retrying.")
        return 0

    monkeypatch.setattr(status, "status_command", noisy)
    assert (world.cli("status").stderr, recwarn.list) == ("", [])
    noisy(False)
    assert len(recwarn.list) == 1


@pytest.mark.slow
def test_in_the_ui_the_result_is_in_sight_and_only_what_is_wrong_has_a_warning_colour(tmp_path):
    with World(tmp_path) as world:
        with_a_lost_order(world)
        world.cli("run", "ingestion", "orders", "totals")
        with consistencia("ui", tmp_path, world.environment()) as url, browser_page(base_url=url) as page:
            page.goto("/assets/consistencia/totals")
            page.get_by_role("button", name="Materialize").first.click()
            page.get_by_role("link", name="View", exact=True).click()
            expect(page.get_by_text("Success", exact=True).first).to_be_visible()
            expect(page.get_by_text("Result of totals: No difference in")).to_be_in_viewport()

            page.goto("/assets/report/invoices_ingestion_consistency_summary")
            expect(page.get_by_text("In the index: nothing missing.")).to_be_in_viewport(ratio=0.99)
            page.goto("/assets/health")
            layers = page.get_by_role("row").filter(has_text="2. Layers").get_by_role("table").first
            expect(layers).to_contain_text(re.compile("orders *has findings *1 *2026-07-24.*ingestion *well"))
            for cell in layers.get_by_role("row").nth(1).get_by_role("cell").all():
                expect(cell).to_be_in_viewport(ratio=0.99)

            page.goto("/locations/consistencia/asset-groups/orders")
            expect(page.get_by_text("100% filled").first).to_be_visible()
            page.goto("/assets/consistencia/orders")
            expect(page.get_by_text("The source has 3 rows, and its copy 2.")).to_be_in_viewport(ratio=0.99)
            fields = "assetKey { path } staleStatus partitionStats { numPartitions numMaterialized }"
            nodes = graphql(url, f"{{ assetNodes {{ {fields} }} }}")["assetNodes"]
    # Dagster shows in amber an asset that is stale, one that is missing, and one that has an empty partition.
    assert [node["assetKey"]["path"] for node in nodes if node["staleStatus"] != "FRESH"] == []
    assert {tuple(node["partitionStats"].values()) for node in nodes if node["partitionStats"]} == {(1, 1)}
    assert not re.search(r"DEBUG|Warning:", (tmp_path / "ui.log").read_text())
