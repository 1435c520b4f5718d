import os
import shutil
from pathlib import Path

import pytest

from consistencia_assets_tests.manual.following import follow
from consistencia_assets_tests.manual.servers import PSQL_FOLDER, settings_for
from consistencia_assets_tests.support.servers import free_port

REPOSITORY = Path(__file__).parents[2]
TUTORIALS = {path.stem: path.read_text(encoding="utf-8") for path in (REPOSITORY / "docs" / "tutorials").glob("*.md")}


@pytest.fixture
def clone(tmp_path):
    """A folder with as much of a clone as the tutorials use."""
    shutil.copytree(REPOSITORY / "examples", tmp_path / "examples")
    return tmp_path


def test_two_tables(clone):
    follow(TUTORIALS["two-tables"], clone)


def test_feeds(clone, postgres_server, dovecot):
    path = f"{PSQL_FOLDER}{os.pathsep}{os.environ['PATH']}"
    follow(TUTORIALS["feeds"], clone, PATH=path, **settings_for(postgres_server, dovecot))


def test_api(tmp_path):
    follow(TUTORIALS["api"].replace("8765", str(free_port())), tmp_path)


@pytest.mark.slow
def test_invoices(tmp_path):
    follow(TUTORIALS["invoices"], tmp_path)


def test_each_tutorial_has_its_test():
    assert [name for name in TUTORIALS if f"test_{name.replace('-', '_')}" not in globals()] == []


@pytest.mark.parametrize(
    ("right", "drifted", "complaint"),
    [
        ("$ cd tutorial-tables", "$ cd elsewhere", "exited 1, and not 0"),
        ("$ cat orders.csv", "$ cat orders.csv    # exits 1", "exited 0, and not 1"),
        ("1002,Taller Norte,paid,89.00\n", "", "But it printed"),
        ("1003   different   status   refunded   paid", "1003   different   status   paid   paid", "But it printed"),
        ("```console", "```sh", "No test runs this block"),
    ],
)
def test_a_page_that_has_drifted_fails(clone, right, drifted, complaint):
    with pytest.raises(AssertionError, match=complaint):
        follow(TUTORIALS["two-tables"].replace(right, drifted, 1), clone)
