"""Adds up the amounts of an incident's invoices. An invoice counts once, however many gaps or parties it has."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal
from typing import NamedTuple

import pandas as pd
import pyarrow as pa

from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.syntage.lookup import look_up
from consistencia_assets.invoices.syntage.values import RequestedValues
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.invoices.values.columns import wanted
from consistencia_assets.systems.api.client import RequestFailed
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Row, Schema
from consistencia_assets.warehouse.sql import Fragment, sql, sql_file
from consistencia_assets.warehouse.work import temporary_work

# Each lookup in Syntage is a request, and five are made in a second. Beyond this many invoices, none is looked up.
_MOST_LOOKED_UP = 250
# A larger total is taken for a mistake.
_LARGEST_AMOUNT = 10**20
_UUIDS, _IDS = Schema("uuids", (c.UUID,)), Schema("ids", (c.ID,))


@dataclass(frozen=True)
class Money:
    """The sums of an incident.

    Each row has currency, invoices and amount, and in `invoices left` and `amount left` the part that is not repaired.
    The invoices whose amount is not known have a row in which the currency and the amounts are None. Those that have
    an amount and no currency have a row in which the currency is empty.
    """

    # The currency with the most invoices comes first, and the unknown amounts last.
    by_currency: list[Row]
    # Each row also has `rfc`. They are in the order of `by_currency`, and then the largest amount comes first.
    by_client: list[Row]
    # How many invoices count under more than one client, because both of their parties are clients.
    between_clients: int


class _Stated(NamedTuple):
    """An invoice's total and currency, as the log or Syntage gives them. The total need not be a number."""

    total: str | None
    currency: str | None


class _Amount(NamedTuple):
    amount: Decimal
    # In upper case. It is empty if the invoice has no currency.
    currency: str


def with_logged_uuids(systems: Systems, gaps: pd.DataFrame) -> pd.DataFrame:
    """Returns the gaps, in which those of `transform` that lack a uuid have the uuid and date of issue from the log.

    The model has no uuid, so the gap of a row that it has twice may have none, and amounts are found by uuid.
    """
    lacks_uuid = (gaps["layer"] == "transform") & gaps["uuid"].isna()
    if not lacks_uuid.any():
        return gaps
    ids = gaps["id"][lacks_uuid]
    logged = _latest_rows_by_id(systems, ids.unique())
    known_ids, gaps = ids[ids.isin(list(logged))], gaps.copy()
    for column in ("uuid", "issuedat"):
        gaps.loc[known_ids.index, column] = pd.array([logged[key][column] for key in known_ids], gaps[column].dtype)
    return gaps


def money_of(systems: Systems, gaps: pd.DataFrame) -> Money:
    """The amounts of the gaps' invoices, added up. The gaps' column `invoice` must tell one invoice from another."""
    amounts = _amounts_by_uuid(systems, gaps)
    # An invoice is left, that is, not repaired, if any of its gaps is still open or has expired (`vencido`).
    gaps = gaps.assign(is_left=gaps["closed_at"].isna() | (gaps["evidencia"] == "vencido").fillna(False))
    in_all = gaps.groupby("invoice", as_index=False, sort=False)["is_left"].any().assign(rfc="")
    of_clients = gaps.groupby(["rfc", "invoice"], as_index=False, sort=False)["is_left"].any()
    by_currency = sorted(
        _add_up(in_all, amounts), key=lambda row: (row["amount"] is None, -row["invoices"], row["currency"] or "")
    )
    rank = {row["currency"]: position for position, row in enumerate(by_currency)}
    by_client = sorted(
        _add_up(of_clients, amounts),
        key=lambda row: (rank[row["currency"]], -(row["amount"] or 0), -row["invoices"], row["rfc"]),
    )
    under_a_second_client = of_clients["invoice"][of_clients["invoice"].duplicated()]
    return Money(by_currency, by_client, under_a_second_client.nunique())


def _add_up(invoices: pd.DataFrame, amounts: Mapping[str, _Amount]) -> Iterator[Row]:
    """Yields a row of `Money` for each RFC and currency. `invoices` has the columns rfc, invoice and is_left."""
    every: dict[tuple[str, str | None], list[Decimal]] = defaultdict(list)
    left: dict[tuple[str, str | None], list[Decimal]] = defaultdict(list)
    for rfc, invoice, is_left in zip(*(invoices[name].tolist() for name in ("rfc", "invoice", "is_left")), strict=True):
        amount, currency = amounts.get(invoice, (Decimal(0), None))
        every[rfc, currency].append(amount)
        if is_left:
            left[rfc, currency].append(amount)
    for rfc, currency in every:
        yield {
            "rfc": rfc,
            "currency": currency,
            "invoices": len(every[rfc, currency]),
            "amount": None if currency is None else _sum_to_cents(every[rfc, currency]),
            "invoices left": len(left[rfc, currency]),
            "amount left": None if currency is None else _sum_to_cents(left[rfc, currency]),
        }


def _amounts_by_uuid(systems: Systems, gaps: pd.DataFrame) -> dict[str, _Amount]:
    """The amount of each of the gaps' invoices, where it is known. It comes from the log, or else from Syntage."""
    gaps = gaps[gaps["uuid"].notna()]
    stated = _read_from_log(systems, gaps) if len(gaps) else {}
    of_source = gaps[gaps["layer"] == "source"]
    # The layer `source` compares the log with Syntage. So its gap in one of these columns means that the log's own
    # amount is wrong, until the gap is repaired.
    is_about_money = of_source["columnas"].str.contains(r"\b(?:total|currency)\b", na=False)
    for uuid in of_source["uuid"][is_about_money & (of_source["evidencia"].fillna("") != "encontrado")]:
        stated.pop(uuid, None)
    not_in_log = of_source[~of_source["uuid"].isin(list(stated))].drop_duplicates("uuid")
    if systems.settings.syntage_api_key and 0 < len(not_in_log) <= _MOST_LOOKED_UP:
        stated |= _ask_syntage(systems, not_in_log)
    amounts = {}
    for uuid, (total, currency) in stated.items():
        if (amount := _parse_amount(total)) is not None:
            amounts[uuid] = _Amount(amount, (currency or "").strip().upper())
    return amounts


def _latest_rows_by_id(systems: Systems, ids: Iterable[str]) -> dict[str, Row]:
    """For each of the ids that the log has at any date, the uuid and the date of issue of its latest row."""
    # No date is known, so the window is empty and every row is `beyond` it. The first query reads only ids and dates,
    # to find the days on which the ids were issued. The second reads the other columns for those days alone.
    log, no_dates = LOG.dated(systems), Window(systems.settings.now(), systems.settings.now())
    with temporary_work(systems.warehouse) as work:
        wanted_ids = work.load_rows(_IDS, [{"id": key} for key in ids])
        template = "SELECT DISTINCT dated FROM {{ log }} WHERE id IN (SELECT id FROM {{ ids }})"
        dates = work.build("dates", sql(template, log=log.beyond(no_dates), ids=wanted_ids))
        rows = log.within_or_on_days_of(work, no_dates, dates)
        query = sql_file("invoices/incident/logged_uuids.sql", log=rows, ids=wanted_ids)
        return {row["id"]: row for row in work.read(work.build("logged_uuids", query))}


def _read_from_log(systems: Systems, gaps: pd.DataFrame) -> dict[str, _Stated]:
    """By uuid, what the log's latest row states for each of the gaps' invoices. A log with no totals gives none."""
    # The log is read with the default value columns, which include the amount, whatever COMPARE_COLUMNS says.
    systems = replace(systems, settings=systems.settings.model_copy(update={"compare_columns": None}))
    # `column_of` gives each value's column in the queries, such as v0.
    column_of, columns_in_log, dates = wanted(systems.settings), LOG.values(systems).fields, gaps["issuedat"].dropna()
    if column_of["total"] not in columns_in_log or dates.empty:
        return {}
    # The window has a margin, because the rows of one invoice may differ by an hour in their date of issue.
    window = Window(dates.min().to_pydatetime() - timedelta(days=1), dates.max().to_pydatetime() + timedelta(days=1))
    with temporary_work(systems.warehouse) as work:
        uuids = pa.record_batch([pa.array(gaps["uuid"].unique().tolist(), pa.string())], _UUIDS.arrow)
        query = sql_file(
            "invoices/incident/amounts.sql",
            log=LOG.dated(systems, with_values=True).within(window),
            uuids=work.load(_UUIDS, [uuids]),
            total=Fragment(column_of["total"]),
            currency=Fragment(column_of["currency"] if column_of["currency"] in columns_in_log else "NULL"),
        )
        return {row["uuid"]: _Stated(row["total"], row["currency"]) for row in work.read(work.build("amounts", query))}


def _ask_syntage(systems: Systems, gaps: pd.DataFrame) -> dict[str, _Stated]:
    """By uuid, what Syntage states for each of the gaps' invoices. If Syntage fails, the rest stay unknown.

    `id_en_syntage` is a gap's id as Syntage spells it.
    """
    api, requested, stated = systems.syntage, RequestedValues({"total": "total", "currency": "currency"}), {}
    with suppress(ConsistenciaError, RequestFailed), api.session(wait=False):
        for done, (uuid, syntage_id) in enumerate(zip(gaps["uuid"], gaps["id_en_syntage"], strict=True)):
            systems.progress("Asking Syntage for amounts", done, len(gaps))
            values = requested.read_from(look_up(api, syntage_id, requested.properties("id")).body or {})
            stated[uuid] = _Stated(values["total"], values["currency"])
    return stated


def _parse_amount(total: str | None) -> Decimal | None:
    """The total as a number, or None if it is absent, no number, or too large to be believed."""
    with suppress(ArithmeticError):
        if (amount := Decimal(str(total))).is_finite() and abs(amount) < _LARGEST_AMOUNT:
            return amount
    return None


def _sum_to_cents(amounts: Iterable[Decimal]) -> Decimal:
    return sum(amounts, Decimal(0)).quantize(Decimal("0.01"))
