"""A file as a side: its `where`, its second look, and its changing."""

import subprocess
import sys

import pytest

from consistencia_assets.compare.comparison import Comparison
from consistencia_assets.core.errors import SystemFault, is_transient
from consistencia_assets.systems.files.file import File
from consistencia_assets.warehouse.sql import sql
from consistencia_assets.warehouse.work import temporary_work
from consistencia_assets_tests.support.files import select, write
from consistencia_assets_tests.support.world import one_error
from consistencia_assets_tests.systems.comparing import run_engine

SALES = (
    "id;Amount;day;paid;c0;unit price;tiny\n"
    "a;9,5;27/07/2026;SÍ;007;1;0,000000000001\n"
    "b;1.000,25;01/08/2026;no;{x} @y;;0\n"
    "c;;02/08/2026;no;7;3;0\n"
)


def keys_of(work, rows):
    return "".join(row["c0"] for row in work.rows(sql("SELECT c0 FROM {{ rows }} ORDER BY c0", rows=rows)))


@pytest.mark.parametrize(
    ("where", "kept"),
    [
        ("amount > 10", "b"),
        ("Amount IS NULL OR paid", "ac"),
        ("day >= '2026-08-01' AND `unit price` = 3", "c"),
        ("c0 IN ('007', '{x} @y')", "ab"),
        ("tiny > 0", "a"),
    ],
)
def test_where_sees_each_column_as_what_it_spells(world, where, kept):
    side = File(world.folder / write(world, "a.csv", SALES), where=where)
    systems = world.systems()
    with temporary_work(systems.warehouse) as work:
        assert keys_of(work, side.read(systems, work, "first", select(side.fields(systems)[:1]))) == kept


def test_files_are_filtered_and_compared_on_either_warehouse(either_world):
    world = either_world
    source = File(world.folder / write(world, "a.csv", SALES), where="amount > 1")
    target = File(world.folder / write(world, "b.csv", SALES.replace("9,5", "9,6")), where="day < '2026-08-02'")
    counts, _ = run_engine(world, Comparison(source, target, ("id",)))
    assert (counts.source_rows, counts.found, counts.by_column) == (2, 1, {"Amount": 1})


def test_the_second_look_reads_a_file_again_only_if_it_has_changed(world):
    side = File(world.folder / write(world, "a.csv", "id\na\n"))
    systems = world.systems()
    with temporary_work(systems.warehouse) as work:
        selection = select(side.fields(systems))
        first = side.read(systems, work, "first", selection)
        assert side.look_up(systems, work, "second", selection, None, first) is first
        write(world, "a.csv", "id\na\nb\n")
        assert keys_of(work, side.look_up(systems, work, "second", selection, None, first)) == "ab"


def test_a_file_that_changes_while_it_is_read_is_a_fault_worth_a_retry(world):
    side, systems = File(world.folder / write(world, "a.csv", "id\na\n")), world.systems()
    selection = select(side.fields(systems))
    batches = side.batches(systems, selection)
    next(batches)
    write(world, "a.csv", "other\nb\n")
    for unfinished in (batches, side.batches(systems, selection)):
        with pytest.raises(SystemFault, match="changed while it was read") as raised:
            list(unfinished)
        assert is_transient(raised.value)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("nope.csv", "nope.csv: it cannot be read (No such"),
        ("/dev/null", "a pipe or a device"),
        ("a.xml", ".xml files are not read"),
    ],
)
def test_what_is_no_table_is_named(world, name, message):
    write(world, "a.xml", "<a/>")
    assert message in one_error(world.cli("diff", name, write(world, "a.json", "[]"), "--key", "id"))


def test_two_plain_csv_files_load_nothing_heavy(world):
    probe = (
        "import atexit, sys; from consistencia_assets.cli.app import main;"
        "atexit.register(lambda: print({'openpyxl', 'clevercsv', 'chardet'} & set(sys.modules))); main()"
    )
    files = write(world, "a.csv", "id,n\n1,2\n"), write(world, "b.csv", "id,n\n1,3\n")
    command = [sys.executable, "-c", probe, "diff", *files, "--key", "id"]
    result = subprocess.run(command, env=world.environment(), cwd=world.folder, capture_output=True, text=True)
    assert (result.returncode, result.stdout.splitlines()[-1]) == (1, "set()")
