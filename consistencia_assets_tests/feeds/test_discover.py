"""`consistencia discover`, and what `doctor` says of the tables that have no feed."""

import re
import uuid
from contextlib import closing
from pathlib import Path

import dagster as dg
import pytest
import yaml

from consistencia_assets.core.errors import Refused
from consistencia_assets.project.discovery.words import suggests_a_secret, suggests_personal_data
from consistencia_assets.project.yaml_file import read_declaration
from consistencia_assets_tests.support.cassandra import Keyspace
from consistencia_assets_tests.support.postgres import PASSWORD
from consistencia_assets_tests.support.world import World, one_error

MARKETPLACE = (Path(__file__).parents[1] / "support" / "marketplace.sql").read_text(encoding="utf-8")
SHOPS = "feeds:\n  shops: {source: {connection: shop_url, table: SHOPS}, target: raw.stores, key: id}"


@pytest.fixture
def world(tmp_path):
    """On DuckDB alone, since discovery reaches no warehouse."""
    with World(tmp_path) as made:
        yield made


def discover(world, schema="SHOP_URL:public", **environment):
    result = world.cli("discover", schema, "--target", "raw", **environment)
    assert result.returncode == 0, result
    return result.stdout


def notes(text, feed):
    return re.search(rf"(?m)^  {feed}:.*\n((    .*\n)*)", text)[1]


def load_all(world, text):
    """The rows of each copy, after the text has been declared as it is."""
    (world.folder / "consistencia.yaml").write_text(text, encoding="utf-8")
    project, rows = world.project, {}
    with closing(project.connect(world.settings)) as systems:
        for feed in project.feeds:
            rows[feed.name] = feed.load(systems).rows
            assert not any(feed.failing_rows(systems).values())
    return rows


def test_a_schema_gets_keys_cursors_and_references_in_an_order_that_loads(world, shop):
    shop.execute(MARKETPLACE)
    text = discover(world)
    feeds = yaml.safe_load(text)["feeds"]
    assert len(feeds) == 25
    assert feeds["orders"] == {
        "source": {"connection": "SHOP_URL", "table": "public.orders"},
        "target": "raw.orders",
        "key": "id",
        "cursor": "updated_at",
        "references": {"user_id": "raw.users.id"},
    }
    expected = {
        "prices": (["item_id", "since"], None),
        "coupons": ("code", None),
        "audit_log": (None, None),
        "reviews": ("id", "id"),
        "sessions": ("token", "created_at"),
        "repartidores": ("id", "fecha_actualizacion"),
        "public_items": ("id", "updatedAt"),
    }
    assert {name: (feeds[name].get("key"), feeds[name].get("cursor")) for name in expected} == expected
    assert feeds["reviews"]["references"] == {"order_id": "raw.orders.id"}
    assert feeds["categories"]["references"] == {"parent_id": "raw.categories.id"}
    assert (feeds["public_config"]["target"], feeds["facturacion_2026"]["rename"]) == (
        "raw.config",
        {"total ($)": "total"},
    )
    loaded = set()
    for feed in feeds.values():
        loaded.add(feed["target"])
        assert {one.rpartition(".")[0] for one in feed.get("references", {}).values()} <= loaded
    assert text.count("refer to each other in a circle") == 1
    assert "item_id, since is not checked against public.prices" in notes(text, "order_lines")
    assert re.findall("Left out are (\\w+).*: (.*)", text) == [
        ("partitions", "orders_high, orders_low"),
        ("views", "paid_orders"),
    ]
    assert "secrets: password_hash\n    # May hold personal data: name, email\n" in notes(text, "users")
    assert "secrets: contraseña\n    # May hold personal data: nombre, teléfono, curp\n" in notes(text, "repartidores")
    assert "May hold" not in notes(text, "restaurants")
    assert PASSWORD not in text
    (world.folder / "consistencia.yaml").write_text(text, encoding="utf-8")
    assert "has no table to add" in (again := discover(world))
    assert yaml.safe_load(again) is None


@pytest.mark.slow
def test_the_25_tables_are_loaded_and_proved_as_they_were_discovered(world, shop):
    shop.execute(MARKETPLACE)
    world.declare("layers: {}" + discover(world))
    result = world.cli("run", "--feeds")
    assert (result.returncode, "check" in result.stdout) == (0, False), result
    assert world.hand.execute("SELECT COUNT(*) AS n FROM raw.orders") == [{"n": 2}]


def test_any_name_gives_a_feed_that_loads(world, shop):
    shop.execute(f"ALTER DATABASE {shop.name} RESET client_encoding")
    shop.execute("""
        CREATE TABLE orders (id int PRIMARY KEY);
        CREATE TABLE "Orders" ("no" int PRIMARY KEY, "on" int REFERENCES orders, _deleted_at date, a text, "A" text);
        CREATE TABLE "no" ("a.b" int PRIMARY KEY, "_PARTITIONTIME" text, "a_b" text, "2024" int, "{x}: #'""\\" text);
        CREATE TABLE "a.b ""c"" #: {d}" ("a/b" int PRIMARY KEY REFERENCES "no", "updated.at" date);
        CREATE TABLE "x\nfeeds: {}" (id int PRIMARY KEY, "email\nkey: email" text);
        CREATE TABLE "日本" (id int PRIMARY KEY, "親" int REFERENCES orders, "子" int REFERENCES orders);
        CREATE TABLE "2024" (id int PRIMARY KEY);
        CREATE TABLE class (id real PRIMARY KEY, code text NOT NULL UNIQUE);
        CREATE TABLE prove_feeds_now (id int PRIMARY KEY);
        CREATE TABLE "http://x" (id int);
        CREATE TABLE csv (id int PRIMARY KEY);
        CREATE TABLE nothing ();
        INSERT INTO orders VALUES (1);
        INSERT INTO "Orders" VALUES (1, 1, '2026-07-01', 'lower', 'upper');
        INSERT INTO "no" VALUES (1);
        INSERT INTO "a.b ""c"" #: {d}" VALUES (1, '2026-07-01')
    """)
    text = discover(world)
    assert {name: rows for name, rows in load_all(world, text).items() if rows} == dict.fromkeys(
        ["orders", "public_orders", "no", "a_b_c_d"], 1
    )
    feeds = yaml.safe_load(text)["feeds"]
    assert (len(feeds), feeds["public_class"]["key"]) == (10, "code")
    assert sorted(re.findall("Left out .*: (.*)", text)) == ["http://x", "nothing"]
    copied = world.hand.execute("SELECT a, a_2, _deleted_at FROM raw.public_orders WHERE deleted_at IS NOT NULL")
    assert copied == [{"a": "lower", "a_2": "upper", "_deleted_at": None}]
    dg.Definitions.validate_loadable(world.definitions())


def test_what_the_role_cannot_read_is_left_out_and_named(world, shop):
    role = f"reader_{uuid.uuid4().hex[:8]}"
    shop.execute(f"""
        CREATE ROLE {role} LOGIN PASSWORD '{PASSWORD}';
        CREATE TABLE closed (id int PRIMARY KEY);
        CREATE TABLE filtered (id int PRIMARY KEY);
        ALTER TABLE filtered ENABLE ROW LEVEL SECURITY;
        CREATE TABLE staff (id int PRIMARY KEY, pay int, closed_id int REFERENCES closed);
        GRANT SELECT ON filtered TO {role};
        GRANT SELECT (id, closed_id) ON staff TO {role};
        INSERT INTO staff VALUES (1, 2)
    """)
    world.given["connections"] = {"SHOP_URL": shop.url(role)}
    text = discover(world, SHOP_URL=shop.url(role))
    assert re.search("may not read: closed\n.*row-level security.*: filtered\n", text)
    assert "closed_id is not checked against public.closed" in text
    assert (yaml.safe_load(text)["feeds"]["staff"]["ignore"], load_all(world, text)) == (["pay"], {"staff": 1})


def test_a_table_that_others_inherit_from_gets_no_key_since_none_is_enforced(world, shop):
    shop.execute("""
        CREATE TABLE events (id int PRIMARY KEY);
        CREATE TABLE events_2026 () INHERITS (events);
        CREATE TABLE clicks (button text) INHERITS (events)
    """)
    text = discover(world)
    assert {name: feed.get("key") for name, feed in yaml.safe_load(text)["feeds"].items()} == {
        "clicks": None,
        "events": None,
    }
    assert "parent table: events_2026" in text


def test_output_that_is_appended_to_declared_feeds_is_refused_until_it_has_joined_them(world, shop):
    shop.execute("CREATE TABLE shops (id int PRIMARY KEY); CREATE TABLE stores (id int PRIMARY KEY REFERENCES shops)")
    world.declare(SHOPS)
    text = discover(world)
    assert "have a feed already: shops" in text
    world.declare(SHOPS + text)
    assert "`feeds` is given twice. Move the feeds below it to the first" in one_error(world.cli("run", "--feeds"))
    world.declare(SHOPS + text.replace("\nfeeds:", ""))
    assert [str(feed.copy.target) for feed in world.project.feeds] == ["raw.stores", "raw.stores_2"]
    assert [str(check.parent) for check in world.project.feeds[1].copy.checks] == ["raw.stores"]
    world.declare("type: consistencia_assets.ComparisonsComponent\nattributes: {}" + text)
    with pytest.raises(Refused, match="`feeds` should be indented under `attributes`"):
        _ = world.project


def test_with_defaults_a_feed_has_only_what_differs_and_means_the_same(world, shop):
    shop.execute(MARKETPLACE)
    world.declare(discover(world))
    spelt_out = read_declaration(world.folder / "consistencia.yaml").feeds
    defaults = "feed_defaults: {connection: SHOP_URL, schema: public, dataset: raw, key: id, cursor: updated_at}"
    world.declare(defaults)
    text = world.cli("discover", "shop_url:PUBLIC").stdout
    feeds = yaml.safe_load(text)["feeds"]
    assert (feeds["users"], feeds["cities"], feeds["audit_log"]) == ({}, {"cursor": "id"}, {"key": []})
    world.declare(defaults + text)
    short = read_declaration(world.folder / "consistencia.yaml").feeds
    assert [one.model_dump() for one in short.values()] == [one.model_dump() for one in spelt_out.values()]


def test_doctor_names_a_new_table_until_it_has_a_feed_or_is_skipped(world, shop):
    def diagnosis():
        result = world.cli("doctor")
        assert result.returncode == 0, result
        return re.search(r"(?m)^(\w+) +SHOP_URL +(.*)", result.stdout).groups()

    shop.execute("""
        CREATE TABLE shops (id int) PARTITION BY LIST (id);
        CREATE TABLE shops_rest PARTITION OF shops DEFAULT;
        CREATE VIEW open_shops AS SELECT * FROM shops;
        CREATE SCHEMA other CREATE TABLE unrelated (id int)
    """)
    world.declare("layers: {}\n" + SHOPS)
    assert diagnosis()[0] == "ok"
    shop.execute("CREATE TABLE tips (id int); CREATE TABLE tmp_1 (id int); CREATE TABLE versions (id int)")
    world.declare("layers: {}\nskip_tables: [TMP_*, SHOP_URL:public.versions, pub*, other.tips]\n" + SHOPS)
    verdict, text = diagnosis()
    assert (verdict, text.split(". ")[0]) == ("warning", "No feed reads 1 table: public.tips")
    assert "tables in skip_tables: tmp_1, versions" in discover(world)


def test_a_keyspace_gets_its_primary_keys(world):
    crm = Keyspace(world)
    crm.create("visits", "day int, client text, telefono text", "client, day", [(1, "a", "555")])
    text = discover(world, f"CRM_URL:{crm.name}", CRM_URL=crm.url)
    assert yaml.safe_load(text)["feeds"]["visits"]["key"] == ["client", "day"]
    assert ("personal data: telefono" in text, load_all(world, text)) == (True, {"visits": 1})


@pytest.mark.parametrize(
    ("arguments", "said"),
    [
        (["SHOP_URL:pubic", "--target", "raw"], "SHOP_URL has no schema pubic. It has public."),
        (["postgresql://ana:made-up@127.0.0.1/shop", "--target", "raw"], "Put the URL in a setting"),
        (["SHOP_URL:public"], "--target should be a dataset"),
        (["SHOP_URL:public", "--target", "consistencia"], "--target cannot be"),
        (["OTHER_URL:public", "--target", "raw"], "OTHER_URL is not set"),
    ],
)
def test_a_mistaken_request_prints_no_yaml(world, shop, arguments, said):
    result = world.cli("discover", *arguments)
    assert (said in one_error(result), result.stdout, "made-up" in result.stderr) == (True, "", False)


def test_names_are_matched_by_their_words_in_both_languages():
    secrets = ["apiKey", "API_TOKEN", "contrasena_hash", "clave", "clave_acceso", "nip"]
    personal = ["firstName", "phone2", "Fecha de Nacimiento", "apellidos", "dirección", "last_login_ip"]
    neither = ["shipping", "passenger_count", "description", "clave_producto", "name", "hotel", "zipped"]
    names = [*secrets, *personal, *neither]
    assert list(filter(suggests_a_secret, names)) == secrets
    assert [name for name in names if suggests_personal_data("products", name)] == personal
