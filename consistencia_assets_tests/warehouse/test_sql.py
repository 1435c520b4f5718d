"""A query reads only what is passed to it, and a value never becomes SQL."""

from datetime import UTC, datetime

import duckdb
import jinja2
import pytest

from consistencia_assets.core.window import Window
from consistencia_assets.warehouse.dialect import transpile, with_literals
from consistencia_assets.warehouse.interface import Column, Insert, Schema, Table
from consistencia_assets.warehouse.sql import Fragment, fragment, join_with, sql, union_all
from consistencia_assets.warehouse.work import temporary_work


@pytest.fixture
def work(either_world):
    with temporary_work(either_world.systems().warehouse) as made:
        yield made


def test_an_input_that_is_missing_or_unused_is_an_error():
    with pytest.raises(TypeError, match=r"takes \['rows'\], and was given \[\]"):
        sql("SELECT * FROM {{ rows }}")
    with pytest.raises(TypeError, match=r"was given \['rows'\]"):
        sql("SELECT 1", rows=Table("a", "b"))
    with pytest.raises(jinja2.UndefinedError, match="upper"):
        sql("SELECT {{ window.upper }}", window=Window(datetime.now(UTC), datetime.now(UTC)))
    with pytest.raises(TypeError, match="NoneType"):
        sql("SELECT {{ value }}", value=None)


@pytest.mark.parametrize("text", ["'; DROP TABLE t; --", "{{ 1 + 1 }} {t0} @p0 $p0", "\\"])
def test_text_stays_a_value_through_subqueries(work, text):
    inner = sql("SELECT {{ text }} AS a", text=text)
    outer = sql("SELECT {{ other }} AS b, a FROM {{ inner }}", other="b", inner=inner)
    assert work.rows(outer) == [{"b": "b", "a": text}]


def test_parts_that_use_one_name_keep_their_own_values_and_tables(work):
    tables = [work.build(f"n{n}", sql("SELECT {{ n }} AS n", n=n)) for n in (1, 2, 3)]
    rows = union_all(sql("SELECT n FROM {{ table }}", table=table) for table in tables)
    wanted = join_with(" OR ", [fragment("n = {{ n }}", n=1), Fragment("n = 3")])
    found = work.build("found", sql("SELECT n FROM {{ rows }} WHERE {{ wanted }}", rows=rows, wanted=wanted))
    assert (found.row_count, sorted(work.column(found, "n")), work.reopen("found").row_count) == (2, [1, 3], 2)


def test_duckdb_gets_its_fast_form_of_a_folded_key_even_in_a_subquery():
    inner = sql("SELECT {{ folded('k') }} AS k FROM {{ table }}", table=Table("a", "b"))
    assert "ascii(" in transpile(sql("SELECT {{ n }}, k FROM {{ inner }}", n=1, inner=inner).text).lower()


@pytest.mark.parametrize("text", ["elk-ingestion", "elk,warehouse", "Peña", "it's", "a\\b", ""])
def test_a_value_that_is_written_into_a_view_stays_that_value(text):
    assert duckdb.sql(with_literals("SELECT $p0", {"p0": text}, "duckdb")).fetchall() == [(text,)]


@pytest.mark.always_on_bigquery
def test_each_statement_of_a_transaction_keeps_its_own_values(either_world, work):
    table = Table(either_world.settings.report_dataset, "numbers")
    work.warehouse.create(table, Schema("numbers", (Column("n", "INT64"),)))
    work.warehouse.append(work.id, [Insert(table, ["n"], sql("SELECT {{ n }} AS n", n=n)) for n in (1, 2)])
    assert work.rows(sql("SELECT n FROM {{ table }} ORDER BY n", table=table)) == [{"n": 1}, {"n": 2}]
