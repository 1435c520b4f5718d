"""The reports in Markdown and HTML, from `diff` and from `run`."""

import pytest
from markdown_it import MarkdownIt

from consistencia_assets_tests.support.browser import browser_page
from consistencia_assets_tests.support.world import one_error

HOSTILE = "<img src=x onerror=alert(1)> [a](http://127.0.0.1:9) | `x` @team #12\n# *b* \\|"
COLUMN = "<b>@team|*a*"


@pytest.fixture
def drifted(world):
    with world.hand.connect() as db:
        db.execute(f"""
            CREATE SCHEMA t;
            CREATE TABLE t.a AS FROM (VALUES (1, 'a', 5), (2, 'b', 6), (3, 'c', 7)) t(id, "{COLUMN}", n);
            CREATE TABLE t.b AS SELECT id, "{COLUMN}", n::BIGINT AS n, 0 AS "www.example.com" FROM t.a WHERE id < 3""")
        db.execute(f'UPDATE t.b SET "{COLUMN}" = ? WHERE id = 2', [HOSTILE])


def report(world, name, *arguments):
    assert world.cli(*(arguments or ("diff", "t.a", "t.b", "--key", "id")), "--out", name).returncode == 1
    return (world.folder / name).read_text(encoding="utf-8")


def test_markdown_has_the_verdict_the_changes_and_data_only_as_code(world, drifted):
    markdown = report(world, "r.md")
    assert markdown.startswith("### 2 findings after comparing 3 of 4 columns.")
    assert all(
        text in markdown for text in ("The type differs: n (INTEGER to BIGINT)", "only in the target", "By column")
    )
    tokens = MarkdownIt().enable("table").parse(markdown)
    inline = [child for token in tokens for child in token.children or ()]
    assert {child.type for child in inline} <= {"text", "code_inline", "html_inline", "strong_open", "strong_close"}
    assert {child.content for child in inline if child.type == "html_inline"} == {"<code>", "</code>"}
    outside_code = [
        child.content
        for before, child in zip([None, *inline], inline, strict=False)
        if child.type == "text" and not (before and before.content == "<code>")
    ]
    assert [text for text in outside_code if any(sign in text for sign in ("@", "#", "www", "http"))] == []
    assert any("| `x` @" in child.content for child in inline)


def test_the_markdown_of_a_large_schema_fits_a_comment(world, monkeypatch):
    monkeypatch.setattr("consistencia_assets.compare.reports.markdown._MOST_CHARACTERS", 1500)
    with world.hand.connect() as db:
        db.execute("CREATE SCHEMA a; CREATE SCHEMA b")
        for n in range(6):
            db.execute(f"CREATE TABLE a.t{n} AS SELECT 1 AS id, 1 AS n; CREATE TABLE b.t{n} AS SELECT 1 AS id, 2 AS n")
    markdown = report(world, "r.md", "diff", "a.*", "b.*", "--key", "id")
    assert (len(markdown) < 1600, "more tables do not fit here" in markdown, "| `t5` |" in markdown) == (
        True,
        True,
        True,
    )


def test_a_schemas_markdown_shows_a_tolerance_that_made_a_table_equal(world):
    with world.hand.connect() as db:
        db.execute(
            "CREATE SCHEMA a; CREATE TABLE a.t AS SELECT 1 AS id, 10 AS n; CREATE TABLE t AS SELECT 1 AS id, 14 AS n"
        )
    assert world.cli("diff", "a.*", "main.*", "--key", "id", "--tolerance", "n=5", "--out", "r.md").returncode == 0
    assert "within 5" in (world.folder / "r.md").read_text()


def test_the_page_marks_each_differing_cell_and_loads_nothing(world, drifted):
    report(world, "r.html")
    with browser_page() as page:
        requested = []
        page.on("request", lambda request: requested.append(request.url))
        page.goto((world.folder / "r.html").as_uri())
        assert page.locator("h1").inner_text() == "2 findings after comparing 3 of 4 columns."
        assert page.locator(".differs .source").all_inner_texts() == ["b"]
        assert page.locator(".differs .target").inner_text() == HOSTILE.replace("\n", "\\n")
        assert page.locator("tr:has(.key)").all_inner_texts()[0].split() == ["3", "c", "7"]
        assert (page.locator("img, script, a").count(), len(requested)) == (0, 1)


def declare(world, more=""):
    world.declare(
        f"{{layers: {{}}, comparisons: {{c: {{source: {{table: t.a}}, target: {{table: t.b}}, key: id, {more}}}}}}}"
    )


def test_a_run_writes_each_format_too(world, drifted):
    declare(world)
    assert "3,missing" in report(world, "r.csv", "run", "c").replace('"', "")
    assert 'INSERT INTO "t"."b"' in report(world, "r.sql", "run", "c", "--dry-run")
    assert len(world.gaps()) == 2


def test_a_report_shows_no_value_that_the_comparison_hides(world, drifted):
    declare(world, "show_values: false")
    assert [name for name in ("r.md", "r.html") if "onerror" in report(world, name, "run", "c")] == []
    assert "show_values" in one_error(world.cli("run", "c", "--out", "r.sql"))


@pytest.mark.parametrize("side", ["export/", "export/*.csv"])
def test_out_never_overwrites_one_of_the_many_files_of_a_side(world, side):
    (world.folder / "export").mkdir()
    for name in ("export/a.csv", "b.csv"):
        (world.folder / name).write_text("id,n\n1,2\n")
    assert "would overwrite" in one_error(world.cli("diff", side, "b.csv", "--key", "id", "--out", "export/a.csv"))
    assert (world.folder / "export/a.csv").read_text() == "id,n\n1,2\n"


def test_out_is_refused_for_a_layer_that_is_no_comparison_and_never_overwrites_a_side(world, drifted):
    assert "for one comparison" in one_error(world.cli("run", "ingestion", "--out", "r.csv"))
    (world.folder / "q.sql").write_text("FROM t.a")
    assert "would overwrite" in one_error(world.cli("diff", "q.sql", "t.b", "--key", "id", "--out", "./q.sql"))
