"""Every statement that BigQuery would get is valid GoogleSQL."""

import re
from pathlib import Path

import pytest

import consistencia_assets
from consistencia_assets.defs.jobs.unquoted_numbers import require_unambiguous_numbers
from consistencia_assets.invoices.ingestion import collisions
from consistencia_assets.invoices.repair.reindex import reindex
from consistencia_assets.systems.exact_json import NumberText
from consistencia_assets.tracking.dashboards import refresh_views
from consistencia_assets.tracking.repair.source_values import source_values
from consistencia_assets.tracking.runs.loads import failing_loads
from consistencia_assets.warehouse import sql
from consistencia_assets.warehouse.duckdb import DuckDBWarehouse
from consistencia_assets.warehouse.work import temporary_work
from consistencia_assets_tests.support.bigquery_emulator import forward_to
from consistencia_assets_tests.support.feeds import MERMA, Fed, some
from consistencia_assets_tests.support.gmail import start_gmail
from consistencia_assets_tests.support.googlesql import analyze
from consistencia_assets_tests.support.mail import connect, mail
from consistencia_assets_tests.support.queries import RecordedQueries
from consistencia_assets_tests.support.servers import serve
from consistencia_assets_tests.support.world import DAY, HEALTHY, HOUR, NOW, World, invoice, invoice_of, row

PACKAGE = Path(consistencia_assets.__file__).parent
EVERY_TYPE = "n INT64, f FLOAT64, d NUMERIC, s STRING, b BOOL, t TIMESTAMP, z DATETIME, day DATE, j JSON, x BYTES"


def live_through_everything(world):
    """Each layer and command, with something of every kind to find."""
    world.now += 5 * HOUR
    pipeline = world.with_values().with_healthy_invoices().start_pipeline()
    old = {"issuedat": NOW - 90 * DAY, "load_dts": NOW - 90 * DAY}
    world.issue(row("U", "A"), row("V", "B"), row("never", "A"))
    world.log(row("U", "A"), row("V", "B"), row("deleted", "A"), row(None, "B"))
    world.log(*(row(f"old{n}", "A", **old) for n in range(6)), row("gap", "A", issuedat=NOW - 89 * DAY))
    world.log(invoice("wrong"))
    world.syntage.entity("QUIET")
    world.issue(invoice("wrong", total="1"))
    world.index(invoice("wrong", total="2"))
    world.model(*[invoice("wrong", total="3"), row("doubled", "A", issuedat=NOW - 200 * DAY)] * 2, *HEALTHY)
    world.hand.create("syntage.items", "id STRING, rfc STRING")
    world.syntage.add_item(invoice_of(row("U", "A", id="item")))
    as_text = re.sub(r" [A-Z0-9]+", " STRING", EVERY_TYPE)
    for table, columns in {"a": EVERY_TYPE, "b": EVERY_TYPE, "c": as_text}.items():
        world.hand.create(f"syntage.{table}", columns)
    world.hand.execute(
        "INSERT INTO syntage.a (n, s, f, t, j) "
        f"VALUES (1, 'a', 1, '{NOW - DAY}', '[1]'), (2, 'a', 1, '{NOW - DAY}', NULL);"
        f"INSERT INTO syntage.b (n, s, f, t, j) VALUES (1, 'a', 2, '{NOW - DAY}', '[1.0]');"
        "INSERT INTO syntage.c (n, s) VALUES ('1', 'a')"
    )
    world.declare("""
        comparisons:
          alike:
            source: {table: syntage.a, latest_by: [t, d], where: "s != ''"}
            target: {table: syntage.b}
            key: [n, s]
            columns: {f: {tolerance: 0.5}, d: , b: , t: {target: z}, day: {target: t}, j: , x: }
            window: {column: t, days: 5}
            group_by: s
            updated: t
            settle: 1h
          as_text: {source: {table: syntage.a}, target: {table: syntage.c}, key: [n, t, day, d]}
    """)
    pipeline.is_on, world.given["alert_min"] = False, 2
    # The report looks for the alert of a run that failed before the gaps were found.
    assert world.cli("run", "ingestion", ELK_INDICES="absent").returncode == 2
    for command in (
        *(f"run {name}" for name in ("ingestion", "ingestion", "source", "source", "transform", "alike", "as_text")),
        "run transform",
        *("run items --rfc A", "run ingestion --dry-run", f"run ingestion --rfc {'u' * 36}", "reindex A --apply"),
        *["reprocess --publish --anomalies --canary-wait 0.01"] * 4,
        *("investigate A", "investigate --layer alike --from-last-run", "status", "doctor"),
        "investigate --since 2026-07-01 --until 2026-07-24T09:00",
        *("ack wrong --layer source --reason known", "ack --rfc B --reason left", "ack wrong --undo"),
        *("ack wring --reason typo", "ack --layer alike --reason known"),
        *("where wrong", "investigate --since 2026-07-01", "investigate --anomalies", "reprocess --id h1", "run alike"),
    ):
        result = world.cli(*command.split())
        assert result.returncode != 2 or re.search("pipeline running|has no RFC|The nearest", result.stderr), result
    require_unambiguous_numbers(world.systems(), world.project.layers, keys=[8], groups=[8])
    world.hand.execute("DELETE FROM syntage.invoices WHERE uuid = 'V'")
    # As format 2 stored them, and with no values left of the latest run, so that earlier runs are read.
    world.hand.execute("UPDATE report.faltantes_aceptaciones SET columnas_aceptadas = NULL WHERE TRUE")
    world.hand.execute("DELETE FROM report.comparison_differences WHERE comparison = 'alike'")
    world.cli("investigate", "--layer", "alike")
    world.given["reprocess_apply"] = True
    world.cli("verify")
    world.tick()
    world.tick("reprocess_when_due")
    # A pass whose canaries do not arrive, and then do.
    world.now += DAY
    world.issue(row("later", "A"))
    world.run("source")
    world.cli("tick", "--canary-wait", "0.01")
    world.now += HOUR
    pipeline.start()
    world.cli("tick", "--canary-wait", "0.01")


def live_through_feeds(world, shop, monkeypatch):
    """Every type as a value, and most as a key and a cursor."""
    shop.execute("""
        CREATE TABLE orders AS
        SELECT n, n::numeric AS d, n::numeric(6, 2) AS price, n::real AS f, 'a' AS s, TRUE AS b, now() AS t,
            now()::timestamp(3) AS z, now()::date AS day, now()::time AS hour, '[1]'::json AS j, 'a'::bytea AS x
        FROM generate_series(1, 3) AS n
    """)
    source = "source: {connection: SHOP_URL, table: orders}"
    declared = {"a": "key: n, cursor: z", "b": "key: [d, s, t, z, day, hour, x], cursor: d", "c": "key: n, cursor: day"}
    checks = "checks: {positive: d > 0}, references: {n: report_raw.a.n}"
    feeds = [Fed(world, f"{source}, {keys}, {checks}", name) for name, keys in declared.items()]
    feeds.append(Fed(world, f"{source}, {checks}", "keyless"))
    monkeypatch.setattr(DuckDBWarehouse, "bills_by_partition", True)
    rewritten = "DELETE FROM orders WHERE n = 1; UPDATE orders SET b = FALSE; ALTER TABLE orders ALTER n TYPE int8"
    for change in ("SELECT 1", rewritten):
        shop.execute(change)
        for feed in feeds:
            feed.run(dry_run=True)
            feed.prove()
    shop.execute("UPDATE orders SET price = 0, z = now(), day = day + 1 WHERE n = 3")
    assert [Fed(world, f"{source}, {declared['a']}, {checks}, ignore: j, deletes: erase", "a").load().updated] == [1]
    feeds[1].load()
    # A copy whose position was dropped has its buckets checked. A large load asks the warehouse for its last rows.
    world.hand.execute(f"DROP TABLE {feeds[2].dataset}._consistencia_c")
    feeds[2].load()
    shop.execute("CREATE TABLE large AS SELECT generate_series(1, 10001) AS n")
    Fed(world, "source: {connection: SHOP_URL, table: large}, key: n, cursor: n", "large").load()
    assert not failing_loads(world.systems())
    with start_gmail() as box:
        connect(world, box).deliver(mail({"merma.csv": "fecha,sku,cantidad\n2026-07-01,a,1\n2026-07-01,b,n/a"}))
        feed = Fed(world, MERMA, "merma")
        feed.load()
        feed.execute("UPDATE TARGET SET sku = 'wrong'")
        assert some(feed.run().findings.mended) == {"different": 1}
        box.deliver(mail({"merma.csv": "fecha,sku,cantidad\n2026-07-01,a,1\n2026-07-01,z,9"}))
        assert feed.load().quarantined == 2
        box.deliver(*[mail({"merma.csv": "fecha,sku,cantidad\n2026-07-01,a,2\n2026-07-01,b,1\n,c,1"})] * 2)
        world.hand.execute(f"DROP TABLE {feed.dataset}._consistencia_merma__journal")
        assert Fed(world, f"{MERMA}, key: [fecha, sku]", "merma").load().quarantined == 1


def compare_a_filtered_file_with_many_suspects(world):
    """With so many suspects, the first pass has the warehouse add up its outcomes."""
    (world.folder / "many.csv").write_text("\n".join(["n", *map(str, range(20_000))]))
    (world.folder / "one.csv").write_text("n\n1\n")
    world.declare("comparisons: {files: {source: {file: many.csv, where: n > 0}, target: {file: one.csv}, key: n}}")
    assert world.cli("run", "files", "--dry-run").returncode == 1


def read_the_values_for_a_repair_message(world):
    world.declare("comparisons: {sent: {source: {table: syntage.lost}, target: {table: syntage.kept}, key: [n, s]}}")
    for table, rows in {"lost": "(1, 'a', 0.5), (2, 'a', 1)", "kept": "(2, 'a', 1)"}.items():
        world.hand.create(f"syntage.{table}", "n INT64, s STRING, f FLOAT64")
        world.hand.execute(f"INSERT INTO syntage.{table} VALUES {rows}")
    assert world.cli("run", "sent").returncode == 1
    [layer], systems = [layer for layer in world.project.layers if layer.name == "sent"], world.systems()
    with temporary_work(systems.warehouse) as work:
        [gap_id] = work.column(layer.gaps(systems).build_open(work, ()), "gap_id")
    values = source_values(systems, layer, ["n", "f"], [gap_id])[gap_id]
    assert (values, type(values["f"])) == ({"n": 1, "f": "0.5"}, NumberText)


def compare_with_every_report(world):
    """With and without a key. The JSON is equal, which only Python can tell."""
    rows = [f'{{"id": {n}, "sold": "2026-07-01", "tags": [1]}}' for n in range(5)]
    (world.folder / "all.jsonl").write_text("\n".join(rows))
    world.hand.create("syntage.some", "id INT64, sold DATE, tags STRING")
    world.hand.execute("INSERT INTO syntage.some VALUES (0, '2026-07-01', '[1.0]'), (1, '2026-07-02', '[1]')")
    for options in ("--key id --out r.sql", "--key id --out r.html", "--out r.html"):
        assert world.cli("diff", "all.jsonl", "syntage.some", *options.split()).returncode == 1


@pytest.mark.slow
def test_every_query_of_every_file_type_checks(world, shop, hook, monkeypatch):
    queries, files, read = RecordedQueries(monkeypatch), set(), sql.read_template
    monkeypatch.setattr(sql, "read_template", lambda file: files.add(file) or read(file))
    monkeypatch.setattr(collisions, "FEWEST_SUSPECTS", 0)
    live_through_everything(world)
    live_through_feeds(world, shop, monkeypatch)
    compare_a_filtered_file_with_many_suspects(world)
    compare_with_every_report(world)
    read_the_values_for_a_repair_message(world)

    rejected = queries.rejected(world.systems().warehouse)
    read_directly = {"tracking/estado.sql", "invoices/repair/newest_rows.sql"}
    # Checked in layers/test_kept_listing.py.
    of_the_kept_listing = ("presumed_numbers", "with_relisted_parts", "forget_documents", "not_yet_kept")
    read_directly |= {
        f"invoices/ingestion/{name}.sql" for name in (*of_the_kept_listing, "kept_and_changed", "renewed")
    }
    # It is for DuckDB alone.
    read_directly.add("compare/tables/differing_buckets.sql")
    # These are in the dialect of PostgreSQL, and run in its own tests.
    read_directly |= {path.relative_to(PACKAGE).as_posix() for path in PACKAGE.glob("systems/postgres/*.sql")}
    assert [file for file in read_directly if not (PACKAGE / file).exists()] == []
    never_run = {path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.sql")} - files - read_directly
    assert [*rejected, *never_run] == []


@pytest.mark.parametrize(
    ("duckdb_only", "complaint"),
    [
        ("SELECT n::VARCHAR FROM t", "Syntax error"),
        ("SELECT list_sum([n]) FROM t", "Function not found"),
        ("SELECT n FROM t WHERE n = '1'", "No matching signature"),
        ("SELECT n FROM t UNION SELECT n FROM t", "Syntax error"),
        ("SELECT other FROM t", "Unrecognized name"),
    ],
)
def test_the_analyzer_rejects_what_only_duckdb_takes(duckdb_only, complaint):
    with pytest.raises(Exception, match=complaint):
        analyze(duckdb_only, {"t": {"n": "INT64"}}, {})


def test_what_bigquery_gets_from_detection_to_repair_type_checks_and_is_limited(
    tmp_path, bigquery_settings, emulator_url
):
    """This takes in what the connector puts around the queries: inserts, views and scripts."""
    forward, jobs, statements = forward_to(emulator_url), [], {}

    def recording(request):
        body = request.json() if request.method == "POST" and "/jobs?" in request.target[:60] else {}
        if "query" in (job := body.get("configuration", {})):
            jobs.append(job)
            parameters = {p["name"]: p["parameterType"]["type"] for p in job["query"].get("queryParameters", ())}
            for statement in job["query"]["query"].removesuffix(";").split(";\n"):
                kind = re.sub(r"_work\.\w+?__", "", statement)
                if kind not in statements:
                    read = set(re.findall(r"`([^`]+\.[^`]+)`", re.sub(r"^CREATE .*", "", statement)))
                    tables = {t: {f.name: f.field_type for f in world.hand.client.get_table(t).schema} for t in read}
                    statements[kind] = (statement, tables, parameters)
        return forward(request)

    with World(tmp_path, **bigquery_settings) as world:
        world.with_healthy_invoices().log(row("U", "A"), row("V", "B"), row(None, "B"))
        world.given["bigquery_emulator_host"] = world.enter_context(serve(recording))
        world.run()
        refresh_views(world.systems(), world.project.layers)
        assert reindex(world.systems(), ["a"]).created == 1

    assert len(statements) > 30
    for statement, tables, parameters in statements.values():
        analyze(statement, tables, parameters)
    assert {(job["query"]["maximumBytesBilled"], job["labels"]["app"]) for job in jobs} == {
        ("100000000000", "consistencia")
    }
