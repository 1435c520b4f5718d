"""Asks each system for an invoice. `absent` is said only on evidence."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from dataclasses import replace
from datetime import timedelta

from consistencia_assets.core.errors import SystemFault, full_text
from consistencia_assets.core.text import BLANKS
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.index.documents import find, spellings_of
from consistencia_assets.invoices.index.layout import InvoiceIndex, Layout, read_layout
from consistencia_assets.invoices.index.values import with_values
from consistencia_assets.invoices.keys import normalise
from consistencia_assets.invoices.log import within
from consistencia_assets.invoices.syntage.lookup import look_up, require_our_account
from consistencia_assets.invoices.syntage.values import RequestedValues, as_field
from consistencia_assets.invoices.upstream import LOG, MODEL, Upstream
from consistencia_assets.invoices.values.columns import SideColumns, wanted
from consistencia_assets.invoices.where.records import Answer
from consistencia_assets.store.work import WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.elasticsearch.fields import Field, source_value, text_field
from consistencia_assets.systems.elasticsearch.queries import any_of
from consistencia_assets.systems.elasticsearch.writing import sample
from consistencia_assets.systems.syntage.api import RequestFailed
from consistencia_assets.systems.syntage.times import parse_moment
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Row

_RECENT = timedelta(days=14)


def in_the_log(systems: Systems, keys: Collection[str]) -> Answer:
    """Every row of the uuids that the keys name, so both parties' too."""
    work = WorkArea(systems).naming(log=LOG.table(systems.settings))
    LOG.require(systems)
    rows = work.given(pattern=_any_of(keys)).rows("invoices/where/dates_in_log.sql")
    if more := {row["uuid"] for row in rows} - {None, *keys}:
        keys = {*keys, *more}
        rows = work.given(pattern=_any_of(keys)).rows("invoices/where/dates_in_log.sql")
    columns = "id, uuid, uuid_original, rfc, issuedat, updatedat, load_dts"
    return _at_their_dates(
        systems, LOG, rows, keys, columns, "(uuid IN UNNEST(@keys) OR id IN UNNEST(@keys))", "load_dts"
    )


def in_the_model(systems: Systems, ids: Collection[str]) -> Answer:
    table = MODEL.table(systems.settings)
    if "model_table" not in systems.settings.model_fields_set and not MODEL.is_visible(systems):
        return Answer("not configured", note=f"There is no table {table}, and MODEL_TABLE is not set.")
    MODEL.require(systems)
    rows = WorkArea(systems).naming(model=table).given(pattern=_any_of(ids)).rows("invoices/where/dates_in_model.sql")
    return _at_their_dates(
        systems, MODEL, rows, ids, "id, rfc, issuedat, updatedat", "id IN UNNEST(@keys)", "updatedat"
    )


def _any_of(keys: Collection[str]) -> str:
    """A pattern rules most rows out at their first letter, in a fifth of the time that folding them takes."""
    return f"(?i)^[{BLANKS}]*(?:{'|'.join(map(re.escape, sorted(keys)))})[{BLANKS}]*$"


def _at_their_dates(
    systems: Systems, table: Upstream, found: list[Row], keys: Collection[str], columns: str, named: str, order: str
) -> Answer:
    """Only the keys were read of the whole table. The other columns are read for the dates that they have."""
    values, now = table.values(systems), systems.settings.now()
    if not found:
        return Answer.of(systems, [], values)
    dates = [row["dated"] for row in found if row["dated"]] or [now]
    rows = table.dated(systems, with_values=True).within_or_undated(
        Window(min(dates), max(dates) + timedelta(seconds=1))
    )
    text = f"SELECT {', '.join([columns, *values.fields])} FROM {{rows}} WHERE {named}"
    text = f"SELECT * FROM ({table.as_compared(systems, text)}) ORDER BY id, {order}, updatedat"
    return Answer.of(
        systems, WorkArea(systems).naming(rows=rows).given(keys=sorted(keys)).select("invoice", text), values
    )


def in_the_index(systems: Systems, keys: Collection[str], *, are_uuids: bool) -> Answer:
    if not systems.settings.elk_host:
        return Answer("not configured", note="ELK_HOST is not set.")
    asked = SideColumns("", {column: as_field(name) for name, column in wanted(systems.settings).items()})
    layout, values = with_values(systems.elk, read_layout(systems.elk), systems.settings, asked)
    documents = _documents(systems, layout, keys) or _documents(
        systems, layout, set(_uuids_by_id(systems, layout, keys))
    )
    rows = [
        {"index": one.pop("index_name"), "_id": one.pop("document_id"), **one}
        for one in sorted(documents, key=lambda one: (one["index_name"], one["rfc"] or ""))
    ]
    if not (rows or are_uuids or all(map(_searched_id, layout.mapped.values()))):
        note = "It has no such uuid, and cannot be asked by id. No other system gave the invoice's uuid."
        return Answer("unknown", note=note)
    lacking = [name for name in layout.indices if name not in {row["index"] for row in rows}]
    return Answer.of(systems, rows, values, f"Not in {', '.join(lacking)}." if lacking else None)


def _documents(systems: Systems, layout: Layout, uuids: Collection[str]) -> list[Row]:
    """With their `id` and `issuedat`, which a run does not read."""
    mapped = {name: replace(one, values=(*one.values, *_id_and_date(one))) for name, one in layout.mapped.items()}
    layout = replace(layout, mapped=mapped, value_columns=(*layout.value_columns, c.ID, c.ISSUEDAT))
    found = [row for batch in find(systems.elk, layout, uuids) for row in batch.to_pylist()]
    return list({repr(row): row | {"id": normalise(row["id"] or "") or None} for row in found}.values())


def _id_and_date(one: InvoiceIndex) -> Iterator[Field]:
    yield one.issued
    with suppress(SystemFault):  # The id is an object, or is not stored. No run needs it.
        yield text_field(one.index, "id", longest=36)


def _uuids_by_id(systems: Systems, layout: Layout, ids: Collection[str]) -> Iterator[str]:
    """For a document that no other system knows."""
    spellings = {spelt for key in ids for spelt in spellings_of(key)}
    for one in layout.mapped.values():
        if searched := _searched_id(one):
            documents = sample(systems.elk, one.index, 10, any_of({"terms": {searched: sorted(spellings)}}))
            yield from filter(None, (source_value(document.source, one.uuid.path) for document in documents))


def _searched_id(one: InvoiceIndex) -> str | None:
    return text_field(one.index, "id", longest=36).searched


def in_syntage(systems: Systems, ids: Collection[str]) -> Answer:
    settings, api = systems.settings, systems.syntage
    if not settings.syntage_api_key:
        return Answer("not configured", note="SYNTAGE_API_KEY is not set.")
    asked, rows, gone = RequestedValues(wanted(settings)), [], []
    try:
        with api.session(wait=False):
            for key in sorted(ids):
                if (body := look_up(api, key, asked.properties("id", "uuid", "issuedAt")).body) is None:
                    gone.append(key)
                    continue
                uuid, issued = normalise(str(body.get("uuid") or "")) or None, parse_moment(body.get("issuedAt"))
                rows.append({"id": key, "uuid": uuid, "issuedat": issued, **asked.read_from(body)})
            if not rows:
                recent = within(WorkArea(systems), Window(settings.now() - _RECENT, settings.now()))
                controls = [row["id_original"] for row in recent.rows("invoices/newest_ids.sql") if row["id_original"]]
                if not controls:
                    return Answer("unknown", note="It gave a 404, and the log has no recent invoice to try it with.")
                require_our_account(api, controls)
    except RequestFailed as failure:
        return Answer("no answer", note=settings.redact(full_text(failure)))
    # A reply may leave out what is null.
    given = {column: as_field(name) for name, column in asked.names.items() if any(row[column] for row in rows)}
    rows = [
        {name: value for name, value in row.items() if name in given or name not in asked.names.values()}
        for row in rows
    ]
    return Answer.of(systems, rows, SideColumns("Syntage", given), f"Not {', '.join(gone)}." if gone and rows else None)
