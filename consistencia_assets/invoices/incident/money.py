"""How much the invoices of an incident come to. An invoice counts once, however many gaps or parties it has."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from datetime import timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa

from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.syntage.lookup import look_up
from consistencia_assets.invoices.syntage.values import RequestedValues
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.invoices.values.columns import wanted
from consistencia_assets.store.work import Sql, scratch_work
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.syntage.api import RequestFailed
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Row, Schema

# Each is a request, at five a second.
_MOST_LOOKED_UP = 250
_UUIDS, _IDS = Schema("uuids", (c.UUID,)), Schema("ids", (c.ID,))


@dataclass(frozen=True)
class Money:
    """A row has currency, invoices, amount, `invoices left` and `amount left`.

    Its amounts are None for the invoices whose amount is not known, and its currency is empty for those that have none.
    """

    by_currency: list[Row]
    # Each row also has `rfc`. They are in the order of `by_currency`, and then the largest amount comes first.
    by_client: list[Row]
    # How many invoices count under more than one client.
    between_clients: int


def with_logged_uuids(systems: Systems, gaps: pd.DataFrame) -> pd.DataFrame:
    """The model has no uuid, so the gap of a doubled row may have none. This gives it the log's uuid and date."""
    lacks_one = (gaps["layer"] == "transform") & gaps["uuid"].isna()
    if not lacks_one.any():
        return gaps
    ids, now = gaps["id"][lacks_one], systems.settings.now()
    with scratch_work(systems) as work:
        work.load_rows(_IDS, [{"id": one} for one in ids.unique()])
        rows = LOG.dated(systems).at_any_date(work, "dates", Window(now, now), "id", Sql("(SELECT id FROM {ids})"))
        work.naming(logged=rows).build("invoices/incident/logged_uuids.sql")
        logged = {row["id"]: row for row in work.read("logged_uuids")}
    known, gaps = ids[ids.isin(list(logged))], gaps.copy()
    for column in ("uuid", "issuedat"):
        gaps.loc[known.index, column] = pd.array([logged[one][column] for one in known], gaps[column].dtype)
    return gaps


def money_of(systems: Systems, gaps: pd.DataFrame) -> Money:
    """`gaps` are those of invoices, and their column `invoice` tells one invoice from another."""
    amounts = _amounts(systems, gaps)
    gaps = gaps.assign(is_left=gaps["closed_at"].isna() | (gaps["evidencia"] == "vencido").fillna(False))
    in_all = gaps.groupby("invoice", as_index=False, sort=False)["is_left"].any().assign(rfc="")
    of_clients = gaps.groupby(["rfc", "invoice"], as_index=False, sort=False)["is_left"].any()
    by_currency = sorted(
        _sums(in_all, amounts), key=lambda row: (row["amount"] is None, -row["invoices"], row["currency"] or "")
    )
    rank = {row["currency"]: position for position, row in enumerate(by_currency)}
    by_client = sorted(
        _sums(of_clients, amounts),
        key=lambda row: (rank[row["currency"]], -(row["amount"] or 0), -row["invoices"], row["rfc"]),
    )
    return Money(by_currency, by_client, of_clients["invoice"][of_clients["invoice"].duplicated()].nunique())


def _sums(invoices: pd.DataFrame, amounts: Mapping[str, tuple[Decimal, str]]) -> Iterator[Row]:
    """A row for each RFC and currency."""
    groups: dict[tuple[str, str | None], list[tuple[Decimal, bool]]] = defaultdict(list)
    for rfc, invoice, is_left in zip(*(invoices[name].tolist() for name in ("rfc", "invoice", "is_left")), strict=True):
        amount, currency = amounts.get(invoice, (Decimal(0), None))
        groups[rfc, currency].append((amount, is_left))
    for (rfc, currency), group in groups.items():
        every, left = [amount for amount, _ in group], [amount for amount, is_left in group if is_left]
        yield {
            "rfc": rfc,
            "currency": currency,
            "invoices": len(every),
            "amount": None if currency is None else _total(every),
            "invoices left": len(left),
            "amount left": None if currency is None else _total(left),
        }


def _amounts(systems: Systems, gaps: pd.DataFrame) -> dict[str, tuple[Decimal, str]]:
    """The amount and currency of each uuid whose amount is known."""
    gaps = gaps[gaps["uuid"].notna()]
    amounts = dict(_logged(systems, gaps)) if len(gaps) else {}
    of_source = gaps[gaps["layer"] == "source"]
    is_about_money = of_source["columnas"].str.contains(r"\b(?:total|currency)\b", na=False)
    # The log's own amount is what is wrong.
    for uuid in of_source["uuid"][is_about_money & (of_source["evidencia"].fillna("") != "encontrado")]:
        amounts.pop(uuid, None)
    unlogged = of_source[~of_source["uuid"].isin(list(amounts))].drop_duplicates("uuid")
    if systems.settings.syntage_api_key and 0 < len(unlogged) <= _MOST_LOOKED_UP:
        amounts |= _from_syntage(systems, unlogged)
    return {
        uuid: (amount, (currency or "").strip().upper())
        for uuid, (total, currency) in amounts.items()
        if (amount := _amount(total)) is not None
    }


def _logged(systems: Systems, gaps: pd.DataFrame) -> Iterator[tuple[str, tuple[object, str | None]]]:
    # The default columns have the amount, whatever COMPARE_COLUMNS says.
    systems = replace(systems, settings=systems.settings.model_copy(update={"compare_columns": None}))
    columns, fields, dates = wanted(systems.settings), LOG.values(systems).fields, gaps["issuedat"].dropna()
    if columns["total"] not in fields or dates.empty:
        return
    # An invoice's rows may differ by an hour in their date.
    window = Window(dates.min().to_pydatetime() - timedelta(days=1), dates.max().to_pydatetime() + timedelta(days=1))
    values = {name: Sql(columns[name] if columns[name] in fields else "NULL") for name in ("total", "currency")}
    with scratch_work(systems) as work:
        work.load(_UUIDS, [pa.record_batch([pa.array(gaps["uuid"].unique().tolist(), pa.string())], _UUIDS.arrow)])
        work.naming(logged=LOG.dated(systems, with_values=True).within(window), **values).build(
            "invoices/incident/amounts.sql"
        )
        yield from ((row["uuid"], (row["total"], row["currency"])) for row in work.read("amounts"))


def _from_syntage(systems: Systems, gaps: pd.DataFrame) -> dict[str, tuple[object, str | None]]:
    """Of invoices whose amount the log lacks. What Syntage does not give stays unknown."""
    api, asked, amounts = systems.syntage, RequestedValues({"total": "total", "currency": "currency"}), {}
    with suppress(ConsistenciaError, RequestFailed), api.session(wait=False):
        for done, (uuid, spelt) in enumerate(zip(gaps["uuid"], gaps["id_en_syntage"], strict=True)):
            systems.progress("Asking Syntage for amounts", done, len(gaps))
            values = asked.read_from(look_up(api, spelt, asked.properties("id")).body or {})
            amounts[uuid] = values["total"], values["currency"]
    return amounts


def _amount(total: object) -> Decimal | None:
    with suppress(ArithmeticError):
        if (amount := Decimal(str(total))).is_finite() and abs(amount) < 10**20:
            return amount
    return None


def _total(amounts: Iterable[Decimal]) -> Decimal:
    return sum(amounts, Decimal(0)).quantize(Decimal("0.01"))
