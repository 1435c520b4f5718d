"""consistencia.yaml as people write it."""

import json
import re
import textwrap
from datetime import timedelta
from pathlib import Path

import pytest

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.schedule import Schedule
from consistencia_assets.core.settings import Settings
from consistencia_assets.project.declaration import Declaration
from consistencia_assets.project.loading import load_project

DOCS = Path(__file__).parents[2] / "docs"
WITH_AN_INDEX = "comparisons: {search: {source: {table: raw.orders}, target: {index: orders}, key: id}}"
SOUND = """
comparisons:
  payments:
    source: {table: shop.payments}
    target: {table: raw.payments}
    key: id
"""


def load(tmp_path, text, encoding="utf-8", **settings):
    (tmp_path / "c.yaml").write_text(text, encoding=encoding)
    return load_project(Settings(consistencia_config=tmp_path / "c.yaml", **settings))


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (SOUND + "    colums: [a]", "Line 7 of .*`colums` is not known here. The nearest name is `columns`"),
        (SOUND + "    columns:\n      a: {tolerence: 1}", "Line 8 of .*The nearest name is `tolerance`"),
        (SOUND.replace("{table: raw", "{tabel: raw"), "Line 5 of .*The nearest name is `table`"),
        (SOUND.replace("comparisons", "comparison"), "Line 2 of .*The nearest name is `comparisons`"),
        (SOUND + "layers: {ingestoin: {}}", "Line 7 of .*The nearest name is `ingestion`"),
        (SOUND.replace("    key: id\n", ""), "Line 3 of .*needs `key`"),
        (SOUND + SOUND.removeprefix("\ncomparisons:\n"), "Line 7 of .*`payments` is given twice"),
        (SOUND + "    schedule: 0 5 * *", "Line 7 of .*five fields"),
        (SOUND + "    schedule: */5 * * * *", "Line 7 of .*in quotes"),
        (SOUND + "    settle: 10m", "both `updated` and `settle`"),
        (SOUND + "    updated: at\n    settle: 10 months", "Line 8 of .*should be a duration"),
        (SOUND + "    columns: {a: {tolerance: -1}}", "Line 7 of .*greater than or equal to 0"),
        (SOUND + "timezone: CST", "Line 7 of .*should be a time zone"),
        (SOUND.replace("payments:", "verify:"), "is taken"),
        (SOUND.replace("payments:", "my payments:"), "Use up to 60 of"),
        (SOUND.replace("{table: shop", "{index: a, table: shop"), "exactly one of"),
        (SOUND.replace("{table: shop", "{connection: 'postgresql://u:hunter2@h/d', table: shop"), "name of a setting"),
        (SOUND.replace("    key", "\tkey"), "Line 6 of .*not valid YAML"),
        (SOUND.replace("shop.payments", "'postgresql://u:hunter2@h/d'"), "Line 4 of .*no URL"),
        (SOUND.replace("table: shop.payments", "file: ''"), "Line 4 of .*should be a name"),
        (SOUND + "    schedule: 0 5 * * 5L", "Line 7 of .*five fields"),
        (SOUND.replace("payments:", "gaps:"), "is taken"),
        (SOUND.replace("table: shop.payments", "file: a.txt, separator: ab"), "Line 4 of .*or one character"),
        (SOUND.replace("table: shop.payments", "table: a.b, separator: tab"), "`separator` without `file`"),
        pytest.param("a: " + "[" * 5000 + "]" * 5000, "c.yaml is nested over the limit of 100 levels", id="deep"),
        ("- a", "should be a valid mapping"),
        ("layers: {}", "nothing to run"),
    ],
)
def test_a_mistake_is_given_with_its_line_and_never_a_secret(tmp_path, text, message):
    with pytest.raises(Refused, match=message) as refused:
        load(tmp_path, text)
    assert "hunter2" not in str(refused.value)


@pytest.mark.parametrize(("typed", "separator"), [("'~'", "~"), ("tab", "\t")])
def test_a_file_takes_its_separator(tmp_path, typed, separator):
    [layer] = load(tmp_path, SOUND.replace("table: shop.payments", f"file: a.txt, separator: {typed}")).layers
    assert layer.comparison.source.separator == separator


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_names_stay_as_they_are_typed(tmp_path, encoding):
    text = (
        SOUND.replace("key: id", "key: [no, 2024, 010, año]") + "    columns: {on: {tolerance: 0.10000000000000000001}}"
    )
    [layer] = load(tmp_path, text.replace("\n", "\r\n"), encoding).layers
    [column] = layer.comparison.columns
    assert (layer.comparison.key, column.name, str(column.tolerance)) == (
        ("no", "2024", "010", "año"),
        "on",
        "0.10000000000000000001",
    )


@pytest.mark.parametrize(
    ("text", "settings", "names"),
    [
        ("", {}, "ingestion source transform items"),
        (SOUND, {}, "payments"),
        (SOUND, {"log_table": "syntage.invoices"}, "ingestion source transform items payments"),
        (SOUND + "layers: {source: {}, ingestion: }", {}, "ingestion source payments"),
        (SOUND + "layers: {}", {"elk_host": "http://127.0.0.1"}, "payments"),
        (WITH_AN_INDEX, {"elk_host": "http://127.0.0.1"}, "search"),
        (
            WITH_AN_INDEX,
            {"elk_host": "http://127.0.0.1", "log_table": "a.b"},
            "ingestion source transform items search",
        ),
    ],
)
def test_the_invoice_layers_exist_unless_something_else_is_declared_and_none_is_set_up(tmp_path, text, settings, names):
    assert [layer.name for layer in load(tmp_path, text, **settings).layers] == names.split()


@pytest.mark.parametrize(
    ("cron", "hours"), [("0 4 * * *", 26), ("0 * * * *", 3), ("0 9,17 * * 1-5", 66), ("0 0 1 * *", 31 * 24 + 2)]
)
def test_a_layer_is_stale_two_hours_after_its_schedules_longest_wait(cron, hours):
    assert Schedule(cron, "UTC").stale_after == timedelta(hours=hours)


def test_the_commands_read_a_components_file_and_fill_in_its_settings(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    attributes = textwrap.indent(SOUND.replace("raw.payments", '"{{ env.MARTS }}.payments"'), "  ")
    text = f"type: consistencia_assets.ComparisonsComponent\nattributes:{attributes}"
    with pytest.raises(Refused, match="needs MARTS"):
        load(tmp_path, text)
    (tmp_path / ".env").write_text("MARTS=marts")
    [layer] = load(tmp_path, text, elk_host="http://127.0.0.1").layers
    assert layer.comparison.target.label == "marts.payments"
    with pytest.raises(Refused, match="only Dagster can fill in"):
        load(tmp_path, text.replace("env.MARTS", "project_root"))


def test_the_published_schema_is_the_present_one():
    assert json.loads((DOCS / "consistencia.schema.json").read_text()) == Declaration.model_json_schema(), "make schema"


def test_every_declaration_in_the_manual_loads(tmp_path):
    pages = "".join(path.read_text() for path in (DOCS.parent / "README.md", *DOCS.rglob("*.md")))
    examples = [
        text for text in re.findall(r"```yaml\n(.*?)```", pages, re.DOTALL) if re.search("(?m)^comparisons:", text)
    ]
    assert len(examples) >= 3
    assert all(load(tmp_path, text).comparisons for text in examples)
