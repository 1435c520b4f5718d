"""Asks the two tables of the warehouse, the log and the model, for an invoice.

Each is read in two steps, because BigQuery bills for every column and partition that a query reads. The first reads
only the keys and the date of the whole table. The second reads the other columns for the dates that the first found.
"""

import re
from collections.abc import Collection, Sequence
from datetime import timedelta

from consistencia_assets.core.text import BLANKS
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.upstream import LOG, MODEL, Upstream
from consistencia_assets.invoices.where.answer import Answer
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.interface import Query, Row
from consistencia_assets.warehouse.sql import Fragment, sql, sql_file


def find_in_log(systems: Systems, keys: Collection[str]) -> Answer:
    """Every row of the log that has one of the keys as its id or uuid, and the rows of that uuid's other RFC too."""
    LOG.require(systems)
    found = _dates_in_log(systems, keys)
    # An id belongs to one of the invoice's RFCs. The other RFC's rows are found by the uuid in that id's rows.
    if further_uuids := {row["uuid"] for row in found} - {None, *keys}:
        keys = {*keys, *further_uuids}
        found = _dates_in_log(systems, keys)
    if not found:
        return Answer.of(systems.settings, [], LOG.values(systems))
    query = sql_file(
        "invoices/where/rows_in_log.sql",
        rows=_rows_around(systems, LOG, found),
        value_columns=list(map(Fragment, LOG.values(systems).fields)),
        keys=sorted(keys),
    )
    return _answer_from(systems, LOG, query, order="id, load_dts, updatedat")


def find_in_model(systems: Systems, ids: Collection[str]) -> Answer:
    """The model's rows of these ids. An installation need not have a model, unless it sets MODEL_TABLE."""
    table = MODEL.table(systems.settings)
    # pydantic's `model_fields_set` has the settings that the user has given. It has nothing to do with dbt's model.
    if "model_table" not in systems.settings.model_fields_set and not MODEL.is_visible(systems):
        return Answer("not configured", note=f"There is no table {table}, and MODEL_TABLE is not set.")
    MODEL.require(systems)
    found = systems.warehouse.rows(sql_file("invoices/where/dates_in_model.sql", model=table, pattern=_pattern_of(ids)))
    if not found:
        return Answer.of(systems.settings, [], MODEL.values(systems))
    query = sql_file(
        "invoices/where/rows_in_model.sql",
        rows=_rows_around(systems, MODEL, found),
        value_columns=list(map(Fragment, MODEL.values(systems).fields)),
        ids=sorted(ids),
    )
    return _answer_from(systems, MODEL, query, order="id, updatedat")


def _dates_in_log(systems: Systems, keys: Collection[str]) -> list[Row]:
    """Each `uuid` and date of issue (`dated`) under which the log has one of the keys as its id or uuid."""
    query = sql_file("invoices/where/dates_in_log.sql", log=LOG.table(systems.settings), pattern=_pattern_of(keys))
    return systems.warehouse.rows(query)


def _pattern_of(keys: Collection[str]) -> str:
    """A regular expression that matches any of the keys, in any case and with blanks around it.

    It rules most rows out at their first letter, in a fifth of the time that it takes to normalise their keys.
    """
    return f"(?i)^[{BLANKS}]*(?:{'|'.join(map(re.escape, sorted(keys)))})[{BLANKS}]*$"


def _rows_around(systems: Systems, table: Upstream, found: Sequence[Row]) -> Query:
    """The table's rows from the first to the last date (`dated`) of the `found` rows, and those that have no date."""
    # If no row has a date, only the undated rows are needed, and any one-second window will do.
    dates = [row["dated"] for row in found if row["dated"]] or [systems.settings.now()]
    window = Window(min(dates), max(dates) + timedelta(seconds=1))
    return table.dated(systems, with_values=True).within_or_undated(window)


def _answer_from(systems: Systems, table: Upstream, rows: Query, order: str) -> Answer:
    """Reads the rows, with their values in the form in which runs compare them, sorted by the columns in `order`."""
    compared = table.with_values_converted(systems, rows)
    query = sql("SELECT * FROM {{ rows }} ORDER BY {{ order }}", rows=compared, order=Fragment(order))
    return Answer.of(systems.settings, systems.warehouse.rows(query.named("invoice")), table.values(systems))
