"""A failed check shows the kinds, the columns and a few keys, or says why not, and gives a query that lists them."""

import re

import dagster as dg
import duckdb
import pytest

from consistencia_assets.core.shown_keys import WHY_WITHHELD
from consistencia_assets_tests.support.gmail import start_gmail
from consistencia_assets_tests.support.mail import SENDER, connect, mail
from consistencia_assets_tests.support.shown import cells, on_asset, on_check, plain
from consistencia_assets_tests.support.world import DAY, invoice, row

PRIVATE = "zzprivatezz"
SUMMARY = "report/invoices_ingestion_consistency_summary"


def listed(world, shown, column):
    """One column of what the shown query gives, when it is pasted into the warehouse as it is."""
    query = shown["Query for all"]
    if world.settings.gcp_project_id:
        return sorted(found[column] for found in world.hand.execute(query))
    with duckdb.connect(world.settings.consistencia_home / "warehouse.duckdb", read_only=True) as warehouse:
        return sorted(warehouse.sql(query).to_arrow_table()[column].to_pylist())


def compare(world, key_type, source, target):
    """Declares the comparison `orders`. Each side is given as rows of id, total and status."""
    dataset = world.settings.log_table.rpartition(".")[0]
    for name, rows in (("a", source), ("b", target)):
        world.hand.create(f"{dataset}.{name}", f"id {key_type}, total INT64, status STRING")
        world.hand.insert(f"{dataset}.{name}", [dict(zip(("id", "total", "status"), one, strict=True)) for one in rows])
    sides = f"source: {{table: {dataset}.a}}, target: {{table: {dataset}.b}}"
    world.declare(f"{{layers: {{}}, comparisons: {{orders: {{{sides}, key: id}}}}}}")


def test_a_comparisons_check_shows_its_open_gaps_whichever_job_reports_it(either_world):
    world = either_world
    lost = [(key, 1, "new") for key in range(5, 13)]
    compare(world, "INT64", [(1, 1, "new"), (2, 1, "new"), *lost], [(1, 2, "new"), (2, 2, PRIVATE), (3, 1, "new")])
    assert world.cli("run", "orders").returncode == 1

    shown = on_check(world, "consistencia/orders", "nothing_differs")
    assert cells(shown["By kind"], "kind", "keys", "columns") == [
        ("missing", 8, ""),
        ("different", 2, "total (2), status (1)"),
        ("surplus", 1, ""),
    ]
    assert cells(shown["A few of the keys"], "key", "kind", "columns") == [
        ("1", "different", "total"),
        ("2", "different", "status, total"),
        ("3", "surplus", ""),
        *((key, "missing", "") for key in "56789"),
    ]
    assert "Not shown" not in shown

    assert world.cli("ack", "2", "3", "5", "--reason", "known").returncode == 0
    shown = on_check(world, "consistencia/orders", "nothing_differs")
    assert cells(shown["By kind"], "kind", "keys", "columns") == [("missing", 7, ""), ("different", 1, "total (1)")]
    assert listed(world, shown, "record_key") == ["1", "10", "11", "12", "6", "7", "8", "9"]
    assert on_check(world, "health", "no_open_gap")["By kind"] == shown["By kind"]
    assert PRIVATE.encode() not in world.kept_by_dagster()


def test_each_check_on_gaps_shows_only_the_gaps_that_fail_it(world):
    world.given["alert_min"] = 2
    compare(world, "INT64", [(1, 1, "new"), (9, 1, "new")], [(9, 1, "new")])
    world.cli("run", "orders")
    assert on_check(world, "consistencia/orders", "no_persistent_gap") == {"count": 0}
    world.now += DAY
    compare(world, "INT64", [(1, 1, "new"), (2, 1, "new"), (9, 1, "new"), (None, 1, "new")], [(9, 1, "new")])
    world.cli("run", "orders")

    for asset, check, keys in [
        ("consistencia/orders", "no_persistent_gap", ["1"]),
        ("report/faltantes_persistentes", "no_persistent_gap", ["1"]),
        ("consistencia/orders", "no_mass_loss", ["1", "2"]),
    ]:
        shown = on_check(world, asset, check)
        assert [one["key"] for one in shown["A few of the keys"]] == listed(world, shown, "record_key") == keys
    kinds = on_check(world, "consistencia/orders", "nothing_differs")["By kind"]
    assert cells(kinds, "kind", "keys", "columns") == [("missing", 2, ""), ("no key", 1, "id")]


def test_keys_that_may_be_personal_are_withheld_with_the_reason_and_a_query(world):
    compare(world, "STRING", [(PRIVATE, 1, "new"), ("7", 1, "new")], [(PRIVATE, 2, "new")])
    world.cli("run", "orders", "--dry-run")
    key = dg.AssetCheckKey(dg.AssetKey(["consistencia", "orders"]), "nothing_differs")
    history = world.instance().event_log_storage.get_asset_check_execution_history(key, limit=5)
    [own] = [plain(one.evaluation.metadata) for one in history if one.run_id]
    assert cells(own["By kind"], "kind", "columns") == [("different", "total (1)"), ("missing", "")]
    assert ([one["key"] for one in own["A few of the keys"]], own["Not shown"]) == (["7"], WHY_WITHHELD)
    assert "A dry run stores nothing" in on_asset(world, "consistencia/orders")["Not shown"]
    world.cli("run", "orders")

    check, page = on_check(world, "consistencia/orders", "nothing_differs"), on_asset(world, "consistencia/orders")
    assert cells(check["By kind"], "kind", "columns") == [("different", "total (1)"), ("missing", "")]
    for shown in (check, page):
        assert ([one["key"] for one in shown["A few of the keys"]], shown["Not shown"]) == (["7"], WHY_WITHHELD)
        assert listed(world, shown, "record_key") == ["7", PRIVATE]
    assert PRIVATE.encode() not in world.kept_by_dagster()


def test_an_invoice_layers_checks_name_the_column_the_anomaly_and_the_quarantined_record(either_world):
    world = either_world.with_values()
    world.now = world.now if not world.settings.gcp_project_id else None
    times = dict.fromkeys(("issuedat", "createdat", "updatedat", "load_dts"), world.settings.now() - 10 * DAY)
    world.deliver(invoice("fine", **times))
    world.log(invoice("wrong", **times), invoice("keyless", **times) | {"uuid": None})
    world.index(invoice("wrong", total="7", **times), invoice("extra", **times))
    world.cli("run", "ingestion", "--dry-run")
    assert cells(on_asset(world, SUMMARY)["A few of the keys"], "key", "columns") == [("wrong", "total")]
    assert world.cli("run", "ingestion").returncode == 1
    assert "total" in on_asset(world, SUMMARY)["A few of the keys"][0].values()

    for command in ("status", "verify"):
        world.cli(command)
        gaps, anomalies, quarantine = (
            on_check(world, SUMMARY, name) for name in ("nothing_missing", "no_anomalies", "nothing_newly_quarantined")
        )
        assert cells(gaps["A few of the keys"], "key", "columns", "RFC") == [("wrong", "total", "a")]
        assert cells(anomalies["A few of the keys"], "key", "kind", "RFC") == [("extra", "surplus", "a")]
        assert cells(quarantine["The latest records"], "fault", "id") == [("no uuid", "id-keyless-a")]
        assert (listed(world, anomalies, "uuid"), listed(world, quarantine, "error")) == (["extra"], ["no uuid"])


def test_the_check_on_rfcs_gives_the_query_for_those_that_were_not_compared(world):
    world.with_healthy_invoices().log(row("a", "GONE"))
    world.cli("run", "source")
    shown = on_check(world, "report/invoices_source_consistency_summary", "every_rfc_comparable")
    assert listed(world, shown, "rfc") == ["gone"]


@pytest.mark.parametrize(
    ("key", "rows", "why"),
    [("key: id", [{"id": "2"}], ""), ("key: email", None, "personal data"), ("", None, "has no `key`")],
)
def test_a_feeds_check_names_its_rows_also_after_a_load_that_does_not_count_them(world, shop, key, rows, why):
    shop.execute(
        f"CREATE TABLE orders AS SELECT id, '{PRIVATE}' || id email, 3 - 2 * id total FROM (VALUES (1), (2)) v(id)"
    )
    feed = "source: {connection: SHOP_URL, table: orders}, target: raw.orders, checks: {positive: total > 0}"
    world.declare(f"{{layers: {{}}, feeds: {{orders: {{{feed}, {key}}}}}}}")
    for _ in range(2):
        assert "`consistencia investigate --layer orders` lists" in world.cli("run", "orders", "--load-only").stdout
        shown = on_check(world, "raw/orders", "positive")
        assert (shown.get("A few of the rows"), listed(world, shown, "id")) == (rows, [2])
        assert why in shown["Not shown"] if why else "Not shown" not in shown
    assert PRIVATE.encode() not in world.kept_by_dagster()


@pytest.mark.slow
def test_a_proof_shows_what_it_mended_and_not_what_an_earlier_one_did(world, shop):
    shop.execute("CREATE TABLE orders AS SELECT id, 1 AS total, 'new' AS status FROM generate_series(1, 30) AS id")
    feed = "source: {connection: SHOP_URL, table: orders}, target: raw.orders, key: id, cursor: id"
    world.declare(f"{{layers: {{}}, feeds: {{orders: {{{feed}}}}}}}")
    world.cli("run", "orders")
    assert "By kind" not in on_asset(world, "consistencia/orders")
    shop.execute("UPDATE orders SET total = 2 WHERE id = 1")
    world.cli("run", "orders")
    shop.execute(f"UPDATE orders SET total = 2, status = '{PRIVATE}' WHERE id = 2; DELETE FROM orders WHERE id = 3")
    world.cli("run", "orders")

    shown = on_asset(world, "consistencia/orders")
    assert cells(shown["By kind"], "kind", "columns") == [("different", "status (1), total (1)"), ("surplus", "")]
    assert cells(shown["A few of the mended keys"], "key", "columns") == [("2", "status, total"), ("3", "")]
    assert listed(world, shown, "record_key") == ["2", "3"]
    assert list(shown)[:3] == ["Result", "Mended", "By kind"]
    assert PRIVATE.encode() not in world.kept_by_dagster()


def test_a_mail_feeds_checks_give_the_mail_and_the_line(world):
    source = "{connection: MAIL_URL, from: '*@example.com', attachment: 'merma*'}"
    feed = f"source: {source}, target: raw.merma, columns: {{sku: text, n: integer}}, key: sku, checks: {{few: n < 9}}"
    world.declare(f"{{layers: {{}}, feeds: {{merma: {{{feed}}}}}}}")
    mailbox = connect(world, world.enter_context(start_gmail()))
    rows = f"sku,n\n{PRIVATE},10\nb,{PRIVATE}\n,3\nd,4\n"
    mailbox.deliver(mail({f"merma {PRIVATE}.csv": rows}, name=PRIVATE), mail({"merma2.csv": "x"}, "sur@example.com"))
    for _ in range(2):
        world.cli("run", "merma", "--load-only", MAIL_URL=mailbox.url)
        shown = on_check(world, "raw/merma", "nothing_newly_quarantined")
        files = shown["In the quarantine"]
        senders = [re.fullmatch(r"\w{10}, (.*), 20.* Mexico City", file["id and mail"])[1] for file in files]
        assert (senders, [file["lines"] for file in files]) == ([SENDER, "sur@example.com"], ["3, 4", "all"])
        assert on_check(world, "health", "no_quarantined_file")["In the quarantine"] == files
        assert on_asset(world, "raw/merma")["In the quarantine"] == files
        failing = on_check(world, "raw/merma", "few")["A few of the rows"]
        assert cells(failing, "mail from", "line") == [("*@example.com", 2)]
    assert sum(f"merma {PRIVATE}.csv, line " in error for error in listed(world, shown, "error")) == 2
    assert PRIVATE.encode() not in world.kept_by_dagster()


def test_a_failing_row_names_its_sender_only_as_it_is_declared(world):
    source = f"{{connection: MAIL_URL, from: [{SENDER}, '*@example.com'], attachment: 'merma*'}}"
    feed = f"source: {source}, target: raw.merma, columns: {{n: integer}}, checks: {{few: n < 9}}"
    world.declare(f"{{layers: {{}}, feeds: {{merma: {{{feed}}}}}}}")
    mailbox = connect(world, world.enter_context(start_gmail()))
    mailbox.deliver(mail({"merma.csv": "n\n10\n"}), mail({"merma2.csv": "n\n11\n"}, f"{PRIVATE}@example.com"))
    world.cli("run", "merma", "--load-only", MAIL_URL=mailbox.url)
    failing = on_check(world, "raw/merma", "few")["A few of the rows"]
    assert sorted(row["mail from"] for row in failing) == ["*@example.com", SENDER]
    assert PRIVATE.encode() not in world.kept_by_dagster()
