import re
from pathlib import Path

REPOSITORY = Path(__file__).parents[2]
DOCS = REPOSITORY / "docs"
PAGES = [REPOSITORY / "README.md", REPOSITORY / "CHANGELOG.md", *DOCS.rglob("*.md")]
CODE_FOLDERS = ("consistencia_assets", "consistencia_assets_tests", "benchmarks", "deploy", "examples")
CODE_SUFFIXES = {"", ".py", ".sql", ".yaml", ".html", ".tf", ".toml"}


def prose(page):
    return re.sub(r"(?s)```.*?```", "", page.read_text(encoding="utf-8"))


def links(page):
    return [link for link in re.findall(r"\]\(([^)\s]+)\)", prose(page)) if not link.startswith("https://")]


def anchors(page):
    """As GitHub makes them of the headings."""
    headings = re.findall(r"(?m)^#+ (.*)", prose(page))
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def resolves(path, anchor):
    return path.exists() and (not anchor or anchor in anchors(path))


def broken_links(page):
    parts = {link: link.partition("#") for link in links(page)}
    return [link for link, (name, _, anchor) in parts.items() if not resolves(page.parent / (name or page), anchor)]


def broken_mentions(file):
    """The paths under docs/ that a comment or a message names, and that lead nowhere."""
    named = re.findall(r"(?<![\w/])(docs/[\w./-]*\w)(?:#([\w-]+))?", file.read_text(encoding="utf-8"))
    return [name for name, anchor in named if not resolves(REPOSITORY / name, anchor)]


def test_every_link_of_the_manual_leads_to_a_file_and_a_heading():
    assert {str(page): broken for page in PAGES if (broken := broken_links(page))} == {}


def test_every_page_that_the_code_names_exists():
    found = [path for folder in CODE_FOLDERS for path in (REPOSITORY / folder).rglob("*")]
    files = [
        path
        for path in (*found, REPOSITORY / "Makefile", REPOSITORY / "pyproject.toml")
        if path.is_file() and path.suffix in CODE_SUFFIXES and ".terraform" not in path.parts
    ]
    assert {str(file): broken for file in (*files, *PAGES) if (broken := broken_mentions(file))} == {}


def test_the_index_lists_every_page():
    listed = {DOCS / link.partition("#")[0] for link in links(DOCS / "README.md")}
    assert set(DOCS.rglob("*.md")) - listed == {DOCS / "README.md"}


def test_a_lost_file_or_heading_is_noticed(tmp_path):
    (tmp_path / "other.md").write_text("## The `.env` file\n```sh\n# A comment\n```\n")
    good, bad = ["other.md#the-env-file", "#here"], ["gone.md", "other.md#a-comment", "#there"]
    page = tmp_path / "page.md"
    mentions = " and ".join(f"docs/{name}" for name in ("README.md", "gone.md"))
    page.write_text("# Here\n" + "".join(f"[a\nlink]({link})" for link in good + bad) + f" See {mentions}.")
    assert broken_links(page) == bad
    assert [Path(name).name for name in broken_mentions(page)] == ["gone.md"]
