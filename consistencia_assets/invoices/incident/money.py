"""How much the invoices of an incident come to. An invoice counts once, however many gaps or parties it has."""

from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta
from decimal import Decimal

import pandas as pd
import pyarrow as pa

from consistencia_assets.connectors.syntage.api import RequestFailed
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.connectors.warehouse.interface import Row, Schema
from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.syntage.lookup import look_up
from consistencia_assets.invoices.syntage.values import Asked
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.invoices.values.columns import wanted
from consistencia_assets.store import columns as c
from consistencia_assets.store.work import Sql, scratch_work

UNKNOWN = "amount not known"
# Each is a request, at five a second.
_MOST_LOOKED_UP = 250
_UUIDS = Schema("uuids", (c.UUID,))


def by_currency(systems: Systems, gaps: pd.DataFrame) -> list[Row]:
    """`gaps` are those of invoices."""
    still_wrong = set(gaps["uuid"][gaps["closed_at"].isna() | (gaps["evidencia"] == "vencido")])
    amounts = dict(_logged(systems, gaps)) if len(gaps) else {}
    of_source = gaps[gaps["layer"] == "source"]
    is_about_money = of_source["columnas"].str.contains(r"\b(?:total|currency)\b", na=False)
    # The log's own amount is what is wrong.
    for uuid in of_source["uuid"][is_about_money & (of_source["evidencia"].fillna("") != "encontrado")]:
        amounts.pop(uuid, None)
    unlogged = of_source[~of_source["uuid"].isin(list(amounts))].drop_duplicates("uuid")
    if systems.settings.syntage_api_key and 0 < len(unlogged) <= _MOST_LOOKED_UP:
        amounts |= _from_syntage(systems, unlogged)
    sums: dict[str, Row] = defaultdict(
        lambda: {"invoices": 0, "amount": Decimal(0), "invoices_left": 0, "amount_left": Decimal(0)}
    )
    for uuid in gaps["uuid"].unique():
        total, currency = amounts.get(uuid, (None, None))
        amount = _amount(total)
        row = sums[UNKNOWN if amount is None else (currency or "").strip().upper() or "no currency"]
        for suffix in ("", "_left")[: 1 + (uuid in still_wrong)]:
            row[f"invoices{suffix}"] += 1
            row[f"amount{suffix}"] += amount or 0
    rows = [{"currency": currency, **row} for currency, row in sums.items()]
    for row in rows:
        row |= {name: None if row["currency"] == UNKNOWN else _plain(row[name]) for name in ("amount", "amount_left")}
    return sorted(rows, key=lambda row: (row["currency"] == UNKNOWN, -row["invoices"], row["currency"]))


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
    api, asked, amounts = systems.syntage, Asked({"total": "total", "currency": "currency"}), {}
    with suppress(ConsistenciaError, RequestFailed), api.session(wait=False):
        for done, (uuid, spelt) in enumerate(zip(gaps["uuid"], gaps["id_en_syntage"], strict=True)):
            systems.progress("Asking Syntage for amounts", done, len(gaps))
            values = asked.of(look_up(api, spelt, asked.properties("id")).body or {})
            amounts[uuid] = values["total"], values["currency"]
    return amounts


def _amount(total: object) -> Decimal | None:
    with suppress(ArithmeticError):
        if (amount := Decimal(str(total))).is_finite() and abs(amount) < 10**20:
            return amount
    return None


def _plain(amount: Decimal) -> Decimal:
    return amount.quantize(Decimal("0.01"))
