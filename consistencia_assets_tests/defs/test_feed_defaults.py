"""`feed_defaults`, and a feed's own `every`."""

import json
from datetime import timedelta

import dagster as dg
import pytest

from consistencia_assets import ComparisonsComponent
from consistencia_assets.core.errors import Refused
from consistencia_assets.defs.automation import feed_cycle
from consistencia_assets_tests.support.world import one_error

DEFAULTS = """
    layers: {}
    feed_defaults:
      {connection: SHOP_URL, schema: shop, dataset: raw, key: id, cursor: updated_at, every: 1h, schedule: null}
    feeds:
      orders:
      zones: {source: {table: Zonas, where: id > 0}, key: code, cursor: null, every: null, schedule: 0 3 * * *}
      old: {source: {table: archive.orders}, target: lake.orders}
      leads: {source: {connection: CRM_URL}}
      merma: {source: {connection: MAIL_URL, from: a@example.com, attachment: "*"}, columns: {n: integer}}
"""
SPELT_OUT = """
    layers: {}
    feeds:
      orders: &orders
        {source: {connection: SHOP_URL, table: shop.orders}, target: raw.orders, key: id, cursor: updated_at,
         every: 1h, schedule: null}
      zones:
        {source: {connection: SHOP_URL, table: shop.Zonas, where: id > 0}, target: raw.zones, key: code,
         schedule: 0 3 * * *}
      old: {<<: *orders, source: {connection: SHOP_URL, table: archive.orders}, target: lake.orders}
      leads: {<<: *orders, source: {connection: CRM_URL, table: leads}, target: raw.leads}
      merma:
        {source: {connection: MAIL_URL, from: a@example.com, attachment: "*"}, target: raw.merma,
         columns: {n: integer}, every: 1h, schedule: null}
"""
FREQUENCIES = """
    layers: {}
    feed_defaults: {connection: SHOP_URL, dataset: raw, key: id, schedule: null}
    feeds: {orders: %s, zones: {every: 1h}}
"""


def described(world, text):
    world.declare(text)
    return [(feed.scope, feed.copy, feed.cron, feed.frequency) for feed in world.project.feeds]


def test_a_feed_with_defaults_is_the_feed_that_is_spelt_out(world):
    assert described(world, DEFAULTS) == described(world, SPELT_OUT)


def test_a_default_ignore_applies_where_the_table_has_the_column(world, shop):
    shop.execute("CREATE TABLE users AS SELECT 1 AS id, 'a' AS email, 'b' AS pin; CREATE TABLE zones AS SELECT 1 AS id")
    world.declare("""
        layers: {}
        feed_defaults: {connection: SHOP_URL, dataset: raw, key: id, ignore: email, deletes: erase}
        feeds: {users: {ignore: pin}, zones: {}}
    """)
    assert world.cli("run", "--feeds").returncode == 0
    assert world.hand.execute("SELECT * FROM raw.users") == [{"id": 1, "_deleted_at": None}]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("dataset:", "datset:", r"^Line 4 [^ ]+ [^ ]+ `datset` is not known here. The nearest name is `dataset`.$"),
        ("dataset: raw, ", "", "Line 6 .* `feeds.orders` needs `target`"),
        ("connection: SHOP_URL, ", "", "Line 6 .* `feeds.orders` needs `source`"),
        ("orders:\n", "orders: [id]\n", "`feeds.orders` should be a valid mapping"),
    ],
)
def test_a_mistake_with_defaults_is_named_once(world, old, new, said):
    world.declare(DEFAULTS.replace(old, new))
    with pytest.raises(Refused, match=said):
        _ = world.project


def test_the_component_takes_defaults_and_fills_their_templates(monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("LANDING", "landing")
    component = ComparisonsComponent.resolve_from_yaml("""
        feed_defaults: {connection: SHOP_URL, schema: public, dataset: "{{ env.LANDING }}", key: id}
        skip_tables: [tmp_*]
        feeds: {orders: null, zones: {every: 1d, source: {table: zonas}}}
    """)
    definitions = component.build_defs(dg.ComponentTree.for_test().load_context)
    specs = {spec.key.to_user_string(): spec for spec in definitions.resolve_all_asset_specs()}
    assert {"landing/orders", "postgresql/SHOP_URL/public/zonas"} <= specs.keys()
    windows = [specs[f"landing/{name}"].freshness_policy.fail_window.to_timedelta() for name in ("orders", "zones")]
    assert windows == [timedelta(hours=2, minutes=15), timedelta(days=1, hours=2, minutes=15)]


@pytest.fixture
def _two_tables(shop):
    shop.execute("CREATE TABLE orders AS SELECT 1 AS id; CREATE TABLE zones AS SELECT 1 AS id")


def cycle(world, minutes_later=0, exits=0):
    """The feeds that it tried to load. Only the warehouse lasts from one cycle to the next, as on Cloud Run."""
    world.now += timedelta(minutes=minutes_later)
    home = {"CONSISTENCIA_HOME": str(world.folder / f"home-{world.now:%H%M}"), "DUCKDB_PATH": str(world.hand.path)}
    result = world.cli("run", "--feeds", "--load-only", "--json", **home)
    assert result.returncode == exits, result
    return [name for name, one in json.loads(result.stdout).items() if one != {"due": False}]


@pytest.mark.usefixtures("_two_tables")
def test_cron_loads_a_feed_once_in_each_of_its_periods_and_again_after_a_failure(world, shop):
    world.declare(FREQUENCIES % "{}")
    assert [cycle(world), cycle(world, 45)] == [["orders", "zones"], ["orders"]]
    shop.execute("ALTER TABLE zones RENAME TO gone")
    assert cycle(world, 14, exits=2) == ["orders", "zones"]
    shop.execute("ALTER TABLE gone RENAME TO zones")
    assert [cycle(world, 15), cycle(world, 15)] == [["orders", "zones"], ["orders"]]
    assert json.loads(world.cli("run", "zones", "--load-only", "--json").stdout)["loaded"]["rows"] == 1


@pytest.mark.usefixtures("_two_tables")
def test_the_sensor_keeps_up_with_the_most_frequent_feed_and_health_misses_an_overdue_load(world, monkeypatch):
    def requested(minutes_later):
        world.now += timedelta(minutes=minutes_later)
        monkeypatch.setattr(feed_cycle.time, "time", lambda: started + 600)
        tick = world.tick("feed_cycle")
        return [[key.path[-1] for key in one.asset_selection or ()] for one in tick.run_requests], tick.cursor

    world.declare(FREQUENCIES % "{every: 5m}")
    assert world.cli("run", "--feeds").returncode == 0
    started = feed_cycle.time.time()
    runs, cursor = requested(1)
    assert (runs, "due in 0:05:00" in world.tick("feed_cycle", cursor).skip_message) == ([], True)
    assert requested(5)[0] == [["orders"]]
    world.now += timedelta(hours=2, minutes=30)
    assert one_error(world.cli("status")).startswith("Error: orders is stale: no load of it has been recorded for 2")
    assert (cycle(world), world.cli("status").returncode) == (["orders", "zones"], 0)
