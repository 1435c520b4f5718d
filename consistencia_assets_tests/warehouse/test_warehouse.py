"""One suite for the warehouse's interface, on each engine."""

import os
import subprocess
import sys
import time

import pytest

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.invoices.keys import BLANKS
from consistencia_assets.warehouse.interface import (
    BATCH_ROWS,
    Column,
    Insert,
    Query,
    Schema,
    Table,
    WorkTable,
)
from consistencia_assets.warehouse.sql import sql
from consistencia_assets_tests.support.errors import raises_in_full
from consistencia_assets_tests.support.world import NOW

TYPES = ("STRING", "INT64", "FLOAT64", "BOOL", "TIMESTAMP")
SCHEMA = Schema("things", tuple(Column(f"a_{kind.lower()}", kind) for kind in TYPES), partitioned_by="a_timestamp")
ROWS = [dict(zip(SCHEMA.names, values, strict=True)) for values in (("Ñ'\"\\", 2**40, 0.5, True, NOW), [None] * 5)]
pytestmark = pytest.mark.always_on_bigquery

WORK = WorkTable("a-run", "things")


@pytest.fixture
def warehouse(either_world):
    return either_world.systems().warehouse


@pytest.fixture
def table(either_world):
    return Table(either_world.settings.report_dataset, "things")


def everything_in(table):
    return Query("all", f"SELECT {', '.join(SCHEMA.names)} FROM {{t}} ORDER BY a_int64 DESC", {"t": table})


def test_values_survive_a_load_a_build_an_append_and_a_view(warehouse, table):
    copy, view = WorkTable("a-run", "copy"), Table(table.dataset, "seen")
    assert warehouse.load(WORK, SCHEMA, [SCHEMA.batch(ROWS)]) == 2
    assert warehouse.build(copy, everything_in(WORK)) == 2
    warehouse.create(table, SCHEMA)
    warehouse.append(table.dataset, [Insert(table, SCHEMA.names, everything_in(copy))])
    warehouse.create_view(view, SCHEMA, everything_in(table))
    assert warehouse.rows(everything_in(view)) == ROWS


def test_parameters_keep_their_types_and_stay_values(warehouse):
    given = {"text": "'; DROP TABLE x; --", "number": 7, "flag": False, "moment": NOW, "some": ["a"], "none": []}
    given["zoneless"] = NOW.replace(tzinfo=None)
    text = "SELECT @text t, @number n, @flag f, @moment m, 'a' IN UNNEST(@some) s, 'a' IN UNNEST(@none) e, @zoneless z"
    [found] = warehouse.rows(Query("values", text, {}, given))
    assert list(found.values()) == [given["text"], 7, False, NOW, True, False, given["zoneless"]]


def test_a_key_is_trimmed_of_blanks_at_either_end_only(warehouse):
    spelt = ["a b", " a b", "a b\t", "\n a b\N{NO-BREAK SPACE}\r", "", " "]
    query = Query("trim", "SELECT TRIM(k, @blanks) AS k FROM UNNEST(@keys) AS k", {}, {"keys": spelt, "blanks": BLANKS})
    assert sorted(found["k"] for found in warehouse.rows(query)) == ["", "", "a b", "a b", "a b", "a b"]


def test_a_key_is_folded_alike_whether_or_not_it_is_plain_ascii(warehouse):
    folded = {"AB-1": "ab-1", "A B": "a b", "\x01A": "\x01a", "PEÑA": "peña", "PEN\u0303A": "peña", "": None}
    for blank in BLANKS:
        folded |= {f"{blank}Ab": "ab", f"Ab{blank}": "ab", blank: None}
    found = warehouse.rows(sql("SELECT k, {{ folded('k') }} AS folded FROM UNNEST({{ keys }}) AS k", keys=list(folded)))
    assert {row["k"]: row["folded"] for row in found} == folded


def test_a_large_work_table_comes_back_in_bounded_batches(warehouse):
    numbers = Schema("numbers", (Column("n", "INT64"),))
    warehouse.load(WORK, numbers, (numbers.batch([{"n": n}] * 1000) for n in range(60)))
    sizes = [batch.num_rows for batch in warehouse.read(WORK)]
    assert (sum(sizes), max(sizes) <= BATCH_ROWS) == (60_000, True)


def test_a_load_that_fails_leaves_the_table_as_it_was(warehouse):
    def failing():
        yield SCHEMA.batch(ROWS[:1])
        raise SystemFault("elk", "a shard is lost")

    warehouse.load(WORK, SCHEMA, [SCHEMA.batch(ROWS)])
    with pytest.raises(SystemFault, match="a shard is lost"):
        warehouse.load(WORK, SCHEMA, failing())
    assert warehouse.rows(everything_in(WORK)) == ROWS


def test_an_append_that_fails_in_the_middle_leaves_no_row(warehouse, table):
    warehouse.load(WORK, SCHEMA, [SCHEMA.batch(ROWS)])
    warehouse.create(table, SCHEMA)
    not_a_number = Query("bad", "SELECT CAST(a_string AS INT64) FROM {t}", {"t": WORK})
    with raises_in_full(SystemFault, match=r"Could not convert|Bad int64"):
        warehouse.append(
            table.dataset, [Insert(table, SCHEMA.names, everything_in(WORK)), Insert(table, ["a_int64"], not_a_number)]
        )
    assert warehouse.rows(everything_in(table)) == []


def test_columns_are_reported_and_added(either_world, warehouse, table):
    assert warehouse.columns(table) is None
    either_world.hand.create(str(table), "Run_At DATETIME NOT NULL, pct NUMERIC")
    warehouse.add_columns(table, SCHEMA.columns)
    assert [(column.name, column.type, column.required) for column in warehouse.columns(table)] == [
        ("run_at", "DATETIME", True),
        ("pct", "NUMERIC", False),
        *((column.name, column.type, False) for column in SCHEMA.columns),
    ]


def test_dropping_one_owners_work_spares_anothers(warehouse):
    other = WorkTable("a-run-2", "things")
    for work in (WORK, other):
        warehouse.load(work, SCHEMA, [])
    warehouse.drop_work(WORK.owner)
    assert warehouse.rows(everything_in(other)) == []
    with raises_in_full(SystemFault, match=r"is gone|Not found"):
        warehouse.rows(everything_in(WORK))


def test_a_dry_run_rejects_an_unknown_column(either_world, warehouse):
    log = {"log": Table.named(either_world.settings.log_table)}
    size = warehouse.dry_run(Query("good", "SELECT uuid FROM {log}", log))
    assert size == 0
    with raises_in_full(SystemFault, match="folio"):
        warehouse.dry_run(Query("bad", "SELECT folio FROM {log}", log))


def test_on_duckdb_the_right_to_create_is_that_to_write_beside_the_file(world, monkeypatch):
    warehouse = world.systems().warehouse
    warehouse.require_creatable()
    # Root may write anywhere, so the folder's mode would show nothing.
    monkeypatch.setattr(os, "access", lambda path, mode: path != world.settings.consistencia_home)
    with pytest.raises(SystemFault, match="home may not be written"):
        warehouse.require_creatable()


def test_on_duckdb_only_expired_work_is_dropped(world):
    warehouse, fresh = world.systems().warehouse, WorkTable("fresh", "things")
    for work in (WORK, fresh):
        warehouse.load(work, SCHEMA, [])
    two_days_ago = time.time() - 2 * 86400
    os.utime(
        world.settings.consistencia_home / "work" / f"{WORK.owner}.consistencia-work", (two_days_ago, two_days_ago)
    )
    assert warehouse.drop_expired_work() == 1
    assert warehouse.rows(everything_in(fresh)) == []


def test_a_duckdb_file_that_another_program_holds_is_a_transient_fault(world):
    hold = f"import duckdb; held = duckdb.connect({str(world.hand.path)!r}); print(flush=True); input()"
    with subprocess.Popen([sys.executable, "-c", hold], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as holder:
        holder.stdout.readline()
        with raises_in_full(SystemFault, match="Could not set lock") as fault:
            world.run()
        holder.communicate(b"\n")
    assert fault.value.transient
