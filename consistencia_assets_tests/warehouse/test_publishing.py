import json
from dataclasses import replace

import pytest

from consistencia_assets.core.errors import InvalidFindings, Refused, SystemFault
from consistencia_assets.invoices.findings import RULES
from consistencia_assets.tracking.layers import life_cycle
from consistencia_assets.warehouse.sql import sql, sql_file
from consistencia_assets_tests.support.errors import raises_in_full
from consistencia_assets_tests.support.world import DAY, HOUR, LOG_COLUMNS, NOW, row

SUMMARY, DETAIL = "invoices_ingestion_consistency_summary", "invoices_ingestion_consistency_detail"
QUARANTINE = "invoices_consistency_quarantine"
THEIR_SUMMARY = (
    "pct_rfc_ok NUMERIC, faltantes_uuid INT64, notes STRING, mode STRING, window_end DATETIME,"
    " window_lower DATETIME, run_at DATETIME NOT NULL, elk_total_docs FLOAT64"
)


def test_a_repeated_run_adds_nothing_and_one_that_differs_is_appended(either_world):
    world = either_world.with_healthy_invoices()
    world.log(row("U", "A"), row("V", "A"), row(None, "A"))
    world.index(row("U", "A"))
    first = world.run()
    before = world.row_counts()

    world.now += HOUR
    again = world.run()
    assert (again.appended, again.summary, world.row_counts()) == (False, first.summary, before)

    # The same counts, and another invoice.
    world.cluster.indices["invoices"].documents = {
        key: document for key, document in world.cluster.indices["invoices"].documents.items() if key[0] != "U"
    }
    world.index(row("V", "A"))
    assert world.run().appended
    assert sorted((run["secuencia"], run["faltantes_uuid"]) for run in world.table(SUMMARY)) == [(1, 1), (2, 1)]


def test_a_state_that_returns_is_appended_again(world):
    world.with_healthy_invoices().run()
    world.log(row("U", "A"))
    world.run()
    world.hand.execute("DELETE FROM syntage.invoices WHERE uuid = 'U'")
    world.run()
    assert [run["faltantes_uuid"] for run in world.table(SUMMARY)] == [0, 1, 0]


@pytest.mark.always_on_bigquery
def test_a_failure_in_the_middle_of_publishing_leaves_no_row(either_world):
    world = either_world.with_healthy_invoices()
    world.log(row("U", "A"))
    found = world.find()
    append = found.systems.warehouse.append

    def with_a_bad_last_insert(key, inserts):
        # It is valid, so it fails only once the others have been made.
        bad = replace(inserts[-1].query, text=f"SELECT * FROM ({inserts[-1].query.text}) WHERE CAST('x' AS INT64) > 0")
        append(key, [*inserts[:-1], replace(inserts[-1], query=bad)])

    found.systems.warehouse.append = with_a_bad_last_insert
    with raises_in_full(SystemFault, match=r"Could not convert|Bad int64"):
        life_cycle.publish(*found)
    assert world.row_counts() == {}

    found.systems.warehouse.append = append
    assert life_cycle.publish(*found).appended


def test_findings_older_than_the_published_ones_are_refused(world):
    older = world.with_healthy_invoices().find()
    world.now += HOUR
    world.run(now=True)
    with pytest.raises(Refused, match="later ones"):
        life_cycle.publish(*older._replace(systems=world.systems()))


def test_the_users_tables_are_adopted_and_their_rows_count_for_nothing(either_world):
    world = either_world.with_healthy_invoices()
    table = f"{world.settings.report_dataset}.{SUMMARY}"
    world.hand.create(table, THEIR_SUMMARY)
    theirs = f"INSERT INTO {table} (run_at, mode, faltantes_uuid, notes) VALUES ('2999-01-01', 'elk-ingestion', 0, 'x')"
    world.hand.execute(theirs)
    world.log(row("U", "A"))
    world.run()
    world.hand.execute(theirs)

    assert not world.run().appended
    assert len(world.gaps()) == 1
    [ours] = world.table(SUMMARY, "run_id IS NOT NULL")
    assert (ours["run_at"], ours["bq_uuid"], ours["notes"]) == (NOW.replace(tzinfo=None), 4, None)
    assert [(old["faltantes_uuid"], old["notes"]) for old in world.table(SUMMARY, "run_id IS NULL")] == [(0, "x")] * 2


@pytest.mark.parametrize(
    ("columns", "complaint"),
    [
        ("rfc STRING, cuadra STRING", "the column cuadra is STRING"),
        ("rfc STRING, owner STRING NOT NULL", "the column owner is REQUIRED"),
    ],
)
def test_a_column_that_cannot_take_our_rows_is_named_before_anything_is_written(either_world, columns, complaint):
    world, dataset = either_world.with_healthy_invoices(), either_world.settings.report_dataset
    world.hand.create(f"{dataset}.{DETAIL}", columns)
    with pytest.raises(SystemFault, match=f"{DETAIL}, {complaint}"):
        world.run()
    assert world.hand.tables(dataset) == [DETAIL]


def test_a_required_column_that_we_leave_null_is_named(world):
    world.with_healthy_invoices().hand.create("report.invoices_source_consistency_detail", "cuadra BOOL NOT NULL")
    with pytest.raises(SystemFault, match="cuadra is REQUIRED, and is NULL in some"):
        world.run("source")


def test_a_record_without_a_key_is_quarantined_once_among_all_runs_and_layers(world):
    world.with_healthy_invoices().log(row(None, "A"), row(" ", "A"), row("U", None), row("V", "A", issuedat=None))
    world.log(row(None, "OLD", issuedat=NOW - 200 * DAY), row("W", "OLD", issuedat=None, load_dts=NOW - 200 * DAY))
    world.cluster.write("invoices", "keyless", "a", {"rfc": "A", "issuedat": (NOW - DAY).isoformat()})
    assert sum(kind["records"] for kind in world.run().details.newly_quarantined) == 5
    world.now += DAY
    assert world.run().details.newly_quarantined == world.run("source").details.newly_quarantined == []

    quarantined = world.table(QUARANTINE)
    assert sorted((entry["source"], entry["error"]) for entry in quarantined) == [
        ("index", "no uuid"),
        ("log", "no issuedat"),
        ("log", "no rfc"),
        ("log", "no uuid"),
        ("log", "no uuid"),
    ]
    [document] = [json.loads(entry["record"]) for entry in quarantined if entry["source"] == "index"]
    assert document == {"_index": "invoices", "_id": "keyless", "uuid": None, "rfc": "a"}


@pytest.mark.parametrize(
    ("columns", "complaint"),
    [
        (None, "syntage.invoices does not exist. Check LOG_TABLE"),
        (LOG_COLUMNS.replace("load_dts", "loaded"), "has no column load_dts"),
        (LOG_COLUMNS.replace("issuedat TIMESTAMP", "issuedat STRING"), "issuedat of syntage.invoices is STRING"),
        (LOG_COLUMNS, "The log is empty"),
    ],
)
def test_a_log_that_cannot_be_compared_is_named_and_nothing_is_published(world, columns, complaint):
    world.index(row("U", "A"))
    world.hand.execute("DROP TABLE syntage.invoices")
    if columns:
        world.hand.create("syntage.invoices", columns)
    with pytest.raises(SystemFault, match=complaint):
        world.run()
    assert world.row_counts() == {}


@pytest.mark.parametrize(
    ("table", "change", "rule"),
    [
        ("detail", "SELECT * REPLACE (-1 AS podados, presentes + 1 AS presentes) FROM {t}", "no_negative_counts"),
        ("summary", "SELECT * REPLACE (0 AS faltantes_uuid) FROM {t}", "counts_add_up"),
        ("detail", "SELECT * REPLACE (presentes + 1 AS presentes) FROM {t}", "counts_add_up"),
        ("detail", "SELECT * REPLACE (TRUE AS cuadra) FROM {t}", "counts_add_up"),
        ("missing", "SELECT * FROM {t} WHERE uuid = 'u'", "counts_add_up"),
        ("missing", "SELECT * REPLACE ('u' AS clave) FROM {t}", "no_duplicate_keys"),
        ("detail", "SELECT * FROM {t} UNION ALL SELECT * FROM {t}", "no_duplicate_keys"),
    ],
)
def test_each_rule_fails_on_bad_findings_and_they_are_not_published(world, table, change, rule):
    world.with_healthy_invoices().log(row("U", "A"), row("V", "A"))
    layer, systems, work, run, result = world.find()
    assert not list(RULES[rule](result.findings))

    work.build(table, sql(change.replace("{t}", "{{ table }}"), table=work.reopen(table)))
    lists = {name: work.reopen(name) for name in ("missing", "different", "anomalies")}
    work.build("tallies", sql_file("invoices/tallies.sql", **lists))
    spoilt = layer.reopen_result(systems, work, run)

    assert list(RULES[rule](spoilt.findings))
    with pytest.raises(InvalidFindings):
        life_cycle.publish(layer, systems, work, run, spoilt)
    assert world.row_counts() == {}
