"""Every statement that BigQuery would get is valid GoogleSQL."""

import importlib
import pkgutil
import re
from functools import cache
from pathlib import Path

import pytest

import consistencia_assets
from consistencia_assets.compare.verify import verify
from consistencia_assets.connectors.warehouse.interface import Schema
from consistencia_assets.gaps.schemas import PERSISTENT
from consistencia_assets.invoices.catalogue import LAYERS, layer_named
from consistencia_assets.invoices.repair.investigate import investigate
from consistencia_assets.invoices.repair.plan import Choice
from consistencia_assets.invoices.repair.reindex import reindex
from consistencia_assets.invoices.repair.reprocess import reprocess
from consistencia_assets.invoices.upstream import UPSTREAM
from consistencia_assets.monitoring.dashboards import refresh_views
from consistencia_assets.monitoring.doctor import examine
from consistencia_assets.store.work import sql_text
from consistencia_assets_tests.support.bigquery_emulator import forward_to
from consistencia_assets_tests.support.googlesql import analyze
from consistencia_assets_tests.support.servers import serve
from consistencia_assets_tests.support.world import DAY, World, row

PACKAGE = Path(consistencia_assets.__file__).parent
FILES = sorted(path.relative_to(PACKAGE).as_posix() for path in PACKAGE.rglob("*.sql"))
QUERIES = [file for file in FILES if re.match(r"SELECT|WITH", sql_text(file))]
# Work tables that a query knows by another name.
ALIASES = {"snapshot": "rfcs", "pairs": "open_gaps"}
# Put together in Python, so only the statements that BigQuery gets can show them.
ASSEMBLED = ("runs/history.sql", "monitoring/layer_states.sql", "monitoring/estado.sql")
PARAMETERS = {
    "TIMESTAMP": r".*_(at|before|since)|now|since|start_of_day|(window|scan|all_time)_\w+",
    "INT64": r".*_(seconds|days|attempts)|most\w*",
    "BOOL": r"all_rfcs|automatic|closed_too|is_news|retention_is_set",
    "ARRAY": r"ids|layers|(dedicated_)?rfcs|run_ids",
    "STRING": r".*",
}


def types(schema):
    return {column.name: column.type for column in schema.columns}


@cache
def declared():
    """Every schema that a module of the package declares, by its name."""
    modules = [found.name for found in pkgutil.walk_packages([str(PACKAGE)], f"{PACKAGE.name}.")]
    values = [
        value
        for name in modules
        if re.match(r"\w+\.(connectors|store|gaps|runs|layers|repair|monitoring)", name)
        for value in vars(importlib.import_module(name)).values()
    ]
    schemas = [*(value for value in values if isinstance(value, Schema)), *(one.schema for one in UPSTREAM)]
    return {schema.name: types(schema) for schema in schemas}


def folders_of(layer):
    shared = ["layers/listing"] if "syntage" in layer.reads else []
    return [f"layers/{layer.name}", *shared, "layers", "gaps", "store", "repair", "monitoring"]


def columns_of(table, layer):
    """A work table has the columns of the file that builds it. Any other table is declared."""
    table = ALIASES.get(table, table)
    if table.startswith("published_"):
        return types(layer.report.tables[table.removeprefix("published_")])
    built_by = [file for folder in folders_of(layer) if (file := f"{folder}/{table}.sql") in QUERIES]
    return result_of(built_by[0], layer.name) if built_by else declared()[table]


@cache
def result_of(file, layer_name):
    text = sql_text(file)
    tables = {name: columns_of(name, layer_named(layer_name)) for name in re.findall(r"\{(\w+)\}", text)}
    parameters = {
        name: next(kind for kind, pattern in PARAMETERS.items() if re.fullmatch(pattern, name))
        for name in re.findall(r"@(\w+)", text)
    }
    return analyze(re.sub(r"\{(\w+)\}", r"`\1`", text), tables, parameters)


@pytest.mark.parametrize("file", [file for file in QUERIES if file not in ASSEMBLED])
def test_each_query_type_checks_against_the_declared_schemas(file):
    folder = file.rpartition("/")[0]
    # What several layers share is checked against the work tables of each.
    users = [layer for layer in LAYERS if folder in folders_of(layer)]
    if folder in ("repair", "monitoring"):
        users = users[:1]
    if file == "layers/uncomparable_log_rows.sql":
        users = [layer for layer in users if "log" in layer.reads]
    assert users
    for layer in users:
        assert result_of(file, layer.name)


def test_each_fragment_is_part_of_some_query():
    texts = "".join((PACKAGE / file).read_text() for file in FILES)
    assert [file for file in FILES if file not in QUERIES and f"{{{file}}}" not in texts] == []


@pytest.mark.parametrize("layer", LAYERS, ids=lambda layer: layer.name)
def test_findings_and_snapshots_have_the_columns_that_are_declared_for_them(layer):
    parts = [layer.report.finding_schema(part) for part in ("detail", "missing", "anomalies")]
    for schema in [*parts, *(snapshot.schema for snapshot in layer.snapshots)]:
        assert types(schema).items() <= columns_of(schema.name, layer).items()
    assert types(PERSISTENT).items() <= columns_of("open_gaps", layer).items()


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
    """This takes in the statements that are put together in Python: inserts, views and scripts."""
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
        pipeline = world.start_pipeline()
        world.given["bigquery_emulator_host"] = world.enter_context(serve(recording))
        world.run()
        assert not world.run().appended
        systems = world.systems()
        assert len(world.gaps()) == len(investigate(systems, LAYERS, ("a", "b")).gaps) == 2
        refresh_views(systems)
        assert reindex(systems, ["a"]).created == 1
        assert reprocess(systems, Choice(anomalies=True), DAY).sent == 1
        assert (pipeline.sent_ids, verify(systems).open_gaps) == (["id-v-b"], 0)
        assert [found.verdict for found in examine(systems) if found.subject in ("log", "report")] == ["ok", "ok"]

    assert len(statements) > 50
    for statement, tables, parameters in statements.values():
        analyze(statement, tables, parameters)
    assert {(job["query"]["maximumBytesBilled"], job["labels"]["app"]) for job in jobs} == {
        ("100000000000", "consistencia")
    }
