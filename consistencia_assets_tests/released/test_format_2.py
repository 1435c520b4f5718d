"""The present code goes on from what commit 2b606e7 stored. format_2.json is never edited or made again.

No test goes more than two days past the first alert, so a reminder that is due later is no repeated alert here.
"""

import hashlib
import json
from collections import Counter

import pytest

from consistencia_assets_tests.released import history
from consistencia_assets_tests.released.going_on import (
    as_stored,
    assert_no_row_is_lost,
    gaps,
    lost_rows,
    read_fixture,
    restore_report,
    restore_runs,
    restore_table,
    run,
)
from consistencia_assets_tests.released.incident import LAST_DAY, tick_alerts
from consistencia_assets_tests.support.feeds import MERMA, Fed, some
from consistencia_assets_tests.support.files import write
from consistencia_assets_tests.support.gmail import start_gmail
from consistencia_assets_tests.support.mail import SENDER, connect, mail
from consistencia_assets_tests.support.world import DAY, HOUR, RUNS, invoice

FIXTURE = read_fixture("format_2.json")
GAPS = {gap["gap_id"]: gap for gap in FIXTURE["gaps"]}
QUARANTINE = "invoices_consistency_quarantine"


@pytest.fixture
def world(either_world):
    """With the report that the release left. Each test adds the systems that it reads."""
    history.declare(either_world)
    either_world.now = LAST_DAY
    restore_report(either_world, FIXTURE)
    return either_world


def restore_home(world):
    def alerts_of(project, dataset):
        """The release named this file after the warehouse, which differs from test to test on BigQuery."""
        place = repr((project, "None", dataset, True))
        return f"consistencia-alerts-{hashlib.sha256(place.encode()).hexdigest()[:12]}.json"

    settings = world.settings
    renamed = {alerts_of(None, "report"): alerts_of(settings.gcp_project_id, settings.report_dataset)}
    for name, text in FIXTURE["home"].items():
        path = settings.consistencia_home / renamed.get(name, name)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def restore_invoices(world, opensearch_url=None):
    index = history.lasting_index(world, opensearch_url)
    history.lose(world, index)
    history.mend_some(world, index)
    return index


def restore_feeds(world):
    """Gives their tables as the release stored them in this kind of warehouse."""
    tables = FIXTURE["feeds"]["bigquery" if world.settings.gcp_project_id else "duckdb"]
    for name, table in tables.items():
        restore_table(world, target := f"{history.feeds_dataset(world)}.{name}", table)
        if "mark" in table and world.settings.gcp_project_id:
            labelled = world.hand.client.get_table(target)
            labelled.labels = table["mark"]
            world.hand.client.update_table(labelled, ["labels"])
        elif "mark" in table:
            with world.hand.connect() as db:
                db.execute(f"COMMENT ON TABLE {target} IS '{table['mark']}'")
    return tables


def test_the_fixture_holds_the_whole_history():
    states = {"abierto", "en_reproceso", "agotado", "aceptado", "resuelto", "vencido"}
    assert {gap["estado"] for gap in GAPS.values()} == states
    assert {gap.get("evidencia") for gap in GAPS.values()} == {None, "encontrado", "eliminado", "vencido"}
    assert {(gap["layer"], gap["tipo"]) for gap in GAPS.values()} == {
        *((layer, kind) for layer in history.DAILY for kind in ("faltante", "diferente")),
        *(("payments", "excedente"), ("payments", "duplicado"), ("items", "faltante")),
    }
    assert all(table["rows"] for name, table in FIXTURE["tables"].items() if not name.endswith("_anomalies"))
    assert {row["source"] for row in FIXTURE["tables"][QUARANTINE]["rows"]} == {"log", "merma"}
    for tables in FIXTURE["feeds"].values():
        assert [row["id"] for row in tables["orders"]["rows"] if "_deleted_at" in row] == [2]
    assert FIXTURE["alerts_sent"][-1] == "transform failed"
    assert any(name.startswith("pending-runs/") for name in FIXTURE["home"])


def test_gaps_keep_their_ids_days_and_attempts_no_alert_repeats_and_mended_ones_close(world, hook):
    index, instance = restore_invoices(world), world.instance()
    restore_home(world)
    restore_runs(instance, FIXTURE)
    instance.daemon_cursor_storage.set_cursor_values(FIXTURE["dagster_cursors"])

    world.now += HOUR
    tick_alerts(world)
    run(world, "payments")
    unchanged = {name for gap in GAPS.values() for name in gap} - {"last_seen"}
    # The release stored no columns for a comparison's gap, and the run adds them.
    known = {
        key: gap | {"columnas": "amount"} if (gap["layer"], gap["tipo"]) == ("payments", "diferente") else gap
        for key, gap in GAPS.items()
    }
    assert as_stored(gaps(world).values(), unchanged) == as_stored(known.values(), unchanged)
    assert hook.titles == []

    world.now = LAST_DAY + DAY
    run(world, *history.DAILY)
    seen_again = {key for key, gap in GAPS.items() if gap["layer"] in history.DAILY and "closed_at" not in gap}
    expected = [{**gap, "dias": gap["dias"] + (key in seen_again)} for key, gap in known.items()]
    assert as_stored(gaps(world).values(), unchanged) == as_stored(expected, unchanged)
    # The failure that only the home knew of has reached the ledger, and its end is the only news.
    assert [one["layer"] for one in world.table(RUNS, "resultado = 'fallido'")] == ["transform"]
    assert hook.titles == ["transform runs again"]

    index.write([history.OPEN, history.SENT, history.SPENT, history.WRONG])
    write(world, "copy.csv", history.PAYMENTS)
    run(world, "verify")
    # One message tells of both layers, and the gap that is acknowledged does not hold it back.
    [recovery] = hook.bodies[1:]
    assert sorted(line for line in recovery.splitlines() if "closed" in line) == [
        f"{layer}: the gaps that were reported are closed." for layer in ("ingestion", "payments")
    ]
    mended = {key for key in seen_again if GAPS[key]["layer"] in ("ingestion", "payments")}
    assert {key: gap["estado"] for key, gap in gaps(world).items()} == {
        key: "resuelto" if key in mended and gap["estado"] != "aceptado" else gap["estado"] for key, gap in GAPS.items()
    }
    assert_no_row_is_lost(world, FIXTURE, but=history.LISTING)
    assert len(world.table(QUARANTINE)) == len(FIXTURE["tables"][QUARANTINE]["rows"])


def test_results_stay_exact_when_the_index_has_changed_since_its_listing_was_kept(world, opensearch_url):
    """The run may renew that listing or list everything again, as long as it keeps a true one."""
    index, new = restore_invoices(world, opensearch_url), invoice("New")
    index.call("POST", f"/{index.shared}/_delete_by_query?refresh=true", {"query": {"ids": {"values": ["Fine"]}}})
    world.log(new)
    index.write([new, history.OPEN, history.WRONG, {**history.UNMODELLED, "total": 1}])
    world.now += DAY

    outcome = world.run("ingestion")

    assert {lost["uuid"] for lost in world.published(outcome, "missing")} == {"fine", "sent", "spent", "acknowledged"}
    wrong = world.table("comparison_differences", f"run_id = '{outcome.summary['run_id']}'")
    assert [(json.loads(one["record_key"])[0], one["column_name"]) for one in wrong] == [("unmodelled", "total")]
    documents = Counter(name.lower() for name in index.documents())
    counted = {"elk_total_docs": documents.total(), "presentes": documents.total(), "excedente_elk": 0, "duplicados": 0}
    assert {name: outcome.summary[name] for name in counted} == counted
    assert Counter(kept["uuid"] for kept in world.table("consistencia_listado")) == documents


def test_feeds_go_on_from_their_positions_and_report_nothing_again(world, shop, hook):
    """In a new home, since all that a feed keeps is in the warehouse."""

    def copy_of(name):
        return world.hand.execute(f"SELECT * FROM {history.feeds_dataset(world)}.{name}")

    def load(name):
        loaded = world.project.named(name).load(world.systems())
        return some({what: getattr(loaded, what) for what in ("read", "inserted", "updated", "quarantined")})

    tables, gmail = restore_feeds(world), history.open_shop(world, shop)
    history.trade(shop, gmail)
    shop.execute("INSERT INTO orders VALUES (5, 'open', '2026-07-05Z')")
    gmail.deliver(history.merma("third", "2026-07-25,miel,3\n"))
    world.now += DAY

    # A load reads the row at its position again, and none before it.
    assert load("orders") == {"read": 2, "inserted": 1}
    # Each mail is downloaded once more, so that its rows gain the new columns. The quarantined row is still in view.
    assert (load("merma"), gmail.downloads) == ({"read": 4, "inserted": 1, "updated": 2, "quarantined": 1}, 3)
    assert {(one["_from"], one["_subject"]) for one in copy_of("merma")} == {("tiendas@example.com", "Merma")}

    # Only a proof finds an order behind the position. The file that comes again has the quarantined row.
    gmail.deliver(history.merma("again", history.PARTLY_READABLE))
    shop.execute("INSERT INTO orders VALUES (6, 'late', '2026-06-30Z')")
    run(world, "prove_feeds")

    assert {name: lost_rows(tables[name], copy_of(name)) for name in history.FEEDS} == {"orders": [], "merma": []}
    assert sorted((one["id"], one["_deleted_at"]) for one in copy_of("orders")) == [
        (order, LAST_DAY if order == 2 else None) for order in range(1, 7)
    ]
    assert sorted(one["sku"] for one in copy_of("merma")) == ["leche", "miel", "pan"]
    proofs = [one for one in world.table(RUNS, "actual") if one["run_at"] > LAST_DAY]
    assert sorted((one["layer"], one["completo"]) for one in proofs) == [("merma", True), ("orders", True)]
    assert gaps(world).keys() == GAPS.keys()
    assert len(world.table(QUARANTINE)) == len(FIXTURE["tables"][QUARANTINE]["rows"])
    assert hook.titles == []


def test_mailed_rows_keep_their_values_whether_or_not_their_mail_is_left(world, hook):
    tables, gmail = restore_feeds(world), connect(world, world.enter_context(start_gmail()))
    milk = "2026-07-24,leche,2\n"
    # Format 2 dropped the file of the mail `twin`, since it has the bytes of another.
    twin = mail({"merma.csv": f"fecha,sku,cantidad\n{milk}"}, "sur@example.com", "twin")
    gmail.deliver(twin, history.merma("second", milk), history.merma("later", "2026-07-23,pan,9\n"))
    declared = MERMA.replace("tiendas@example.com", "'*@example.com'")

    feed = Fed(world, declared, "merma")
    assert feed.load().attachments == {"loaded": 1, "repeated": 1, "quarantined": 1}
    assert lost_rows(tables["merma"], feed.execute("SELECT * FROM TARGET")) == []
    assert feed.rows("_mail, sku, _from, _received_at IS NOT NULL AS has_a_time") == [
        ("<first@example.com>", "pan", None, False),
        ("<second@example.com>", "leche", SENDER, True),
        ("<twin@example.com>", "leche", "sur@example.com", True),
    ]

    feed = Fed(world, f"{declared}, key: [fecha, sku]", "merma")
    assert (feed.prove(), feed.live("sku, cantidad")) == ({}, [("leche", 2), ("pan", 9)])


def test_mailed_rows_gain_their_sender_though_their_file_can_no_longer_be_read(world):
    tables, gmail = restore_feeds(world), connect(world, world.enter_context(start_gmail()))
    gmail.deliver(history.merma("second", "2026-07-24,leche,2\n"))
    feed = Fed(world, MERMA.replace("sku: text", "sku: text, lote: text"), "merma")
    assert (feed.run().findings.unproved, feed.live("sku, _from")) == (2, [("leche", SENDER), ("pan", None)])
    assert lost_rows(tables["merma"], feed.execute("SELECT * FROM TARGET")) == []


@pytest.mark.always_on_bigquery
def test_status_counts_the_runs_of_the_release(world):
    def facts(layers, names):
        return {layer: {name: row[name] for name in names} for layer, row in layers.items()}

    def status():
        result = world.cli("status", "--json")
        return result.returncode, json.loads(result.stdout)

    restore_home(world)
    world.now += HOUR
    exit_code, told = status()

    runs = ("run_id", "secuencia", "last_run", "last_result", "last_complete_run", "certified_until")
    names = (*runs, "consecutive_failures", "open_gaps", "persistent_gaps", "acknowledged_gaps")
    assert facts(told["layers"], names) == facts(FIXTURE["status"]["layers"], names)
    acknowledgement = ("layer", "rfc", "aceptado_por", "aceptado_hasta", "motivo")
    assert as_stored(told["acknowledged"], acknowledgement) == as_stored(
        FIXTURE["status"]["acknowledged"], acknowledgement
    )
    # With BigQuery the command takes no set clock, so the runs' age would depend on the day of the test.
    if not world.settings.gcp_project_id:
        # The release's last run of transform failed.
        assert (exit_code, [name for name, layer in told["layers"].items() if layer["stale"]]) == (2, [])
        world.now = LAST_DAY + 27 * HOUR
        exit_code, told = status()
        stale = {name for name, layer in told["layers"].items() if layer["stale"]}
        assert (exit_code, stale) == (2, {*history.DAILY, *history.FEEDS})
