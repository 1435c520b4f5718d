"""Syntage's API in memory, as unkind as the real one.

It ignores filters that it does not know, includes both `[after]` and `[before]`, pages by cursor,
links onward from its last page, gives a total only on request, and leaves out what is null.
"""

import itertools
import uuid
from bisect import bisect_left, bisect_right, insort
from collections import defaultdict
from collections.abc import Sequence
from datetime import UTC, datetime
from operator import attrgetter
from typing import Any, NamedTuple
from urllib.parse import unquote

import httpx
import orjson

KEY = "made-up-key"
URL = "http://syntage.invalid"


class Invoice(NamedTuple):
    """Or a line item, with its own id and its invoice's uuid and date."""

    id: str
    uuid: str | None
    rfc: str
    issuedat: datetime
    createdat: datetime
    updatedat: datetime | None = None
    status: str | None = None
    total: float | None = None
    currency: str | None = None


_ORDER = attrgetter("issuedat", "id")
_ISSUED = attrgetter("issuedat")


class SimulatedSyntage:
    def __init__(self) -> None:
        # Each entity's RFC, by its id.
        self.entities: dict[str, str] = {}
        self.invoices: dict[str, list[Invoice]] = defaultdict(list)
        self.items: dict[str, list[Invoice]] = defaultdict(list)
        self.by_id: dict[str, Invoice] = {}

    def entity(self, rfc: str, number: int = 1) -> str:
        entity = f"entity-{rfc.upper().encode().hex()}-{number}"
        self.entities[entity] = rfc.upper()
        return entity

    def add(self, invoice: Invoice, entity_number: int = 1) -> None:
        insort(self.invoices[self.entity(invoice.rfc, entity_number)], invoice, key=_ORDER)
        self.by_id[invoice.id] = invoice

    def add_item(self, item: Invoice) -> None:
        insort(self.items[self.entity(item.rfc)], item, key=_ORDER)

    def delete(self, invoice_id: str) -> None:
        invoice = self.by_id.pop(invoice_id)
        for invoices in self.invoices.values():
            if invoice in invoices:
                invoices.remove(invoice)

    def change(self, invoice: Invoice) -> None:
        self.delete(invoice.id)
        self.add(invoice)

    def transport(self) -> httpx.BaseTransport:
        return httpx.MockTransport(self.answer)

    def answer(self, request: httpx.Request) -> httpx.Response:
        status, body = 401, None
        if request.headers.get("X-API-Key") == KEY:
            body = self._route(request)
            status = 404 if body is None else 200
        headers = {"Content-Type": "application/ld+json", "X-Request-ID": str(uuid.uuid4())}
        return httpx.Response(status, headers=headers, content=orjson.dumps(body or {"message": "No."}))

    def _route(self, request: httpx.Request) -> dict[str, Any] | None:
        match [unquote(part) for part in request.url.raw_path.decode().partition("?")[0].split("/")[1:]]:
            case ["entities"]:
                return _by_offset(request, [{"id": e, "taxpayer": {"id": rfc}} for e, rfc in self.entities.items()])
            case ["credentials"]:
                return _by_offset(request, [{"id": e, "rfc": rfc} for e, rfc in self.entities.items()])
            case ["entities", entity, "invoices"] if entity in self.entities:
                return _by_cursor(request, self.invoices[entity], are_items=False)
            case ["entities", entity, "invoices", "line-items"] if entity in self.entities:
                return _by_cursor(request, self.items[entity], are_items=True)
            case ["taxpayers", rfc, "invoices"] if rfc in self.entities.values():
                own = [self.invoices[entity] for entity, owner in self.entities.items() if owner == rfc]
                return _by_cursor(request, sorted(itertools.chain(*own), key=_ORDER), are_items=False)
            case ["invoices", invoice_id] if invoice_id in self.by_id:
                return _member(self.by_id[invoice_id], are_items=False)
        return None


def _by_offset(request: httpx.Request, members: list[dict[str, Any]]) -> dict[str, Any]:
    page, size = int(request.url.params.get("page", 1)), _page_size(request)
    body = {"hydra:member": members[(page - 1) * size : page * size], "hydra:totalItems": len(members)}
    return {**body, **_link(request, "page", str(page + 1))} if page * size < len(members) else body


def _by_cursor(request: httpx.Request, records: Sequence[Invoice], *, are_items: bool) -> dict[str, Any]:
    query = request.url.params
    start, end = 0, len(records)
    for name, value in () if are_items else query.items():
        if name == "issuedAt[after]":
            start = bisect_left(records, datetime.fromisoformat(value), key=_ISSUED)
        elif name in ("issuedAt[before]", "issuedAt[strictly_before]"):
            cut = bisect_left if "strictly" in name else bisect_right
            end = cut(records, datetime.fromisoformat(value), key=_ISSUED)
    if written := {} if are_items else _filters_on_writing(query):
        records = [one for one in records[start:end] if _is_written_within(one, written)]
        start, end = 0, len(records)
    body: dict[str, Any] = {}
    if request.headers.get("X-Pagination-Enable-Partial") == "0":
        body["hydra:totalItems"] = end - start
    if cursor := query.get("id[lt]"):
        issued, _, last_id = cursor.partition("_")
        start = bisect_right(records, (datetime.fromisoformat(issued), last_id), key=_ORDER)
    page = records[start : min(end, start + _page_size(request))]
    following = f"{page[-1].issuedat.isoformat()}_{page[-1].id}" if page else query.get("id[lt]", "")
    members = [_member(record, are_items=are_items) for record in page]
    return {**body, "hydra:member": members, **_link(request, "id[lt]", following)}


def _filters_on_writing(query: httpx.QueryParams) -> dict[str, tuple[datetime, datetime]]:
    return {
        name.lower(): (datetime.fromisoformat(lower), datetime.fromisoformat(end))
        for name in ("createdAt", "updatedAt")
        if (lower := query.get(f"{name}[after]")) and (end := query.get(f"{name}[strictly_before]"))
    }


def _is_written_within(record: Invoice, spans: dict[str, tuple[datetime, datetime]]) -> bool:
    return all((moment := getattr(record, name)) and lower <= moment < end for name, (lower, end) in spans.items())


def _member(record: Invoice, *, are_items: bool) -> dict[str, Any]:
    issued = record.issuedat.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    invoice = {"uuid": record.uuid, "issuedAt": issued}
    # The API spells times both ways.
    own = {"id": record.id, "createdAt": str(record.createdat.astimezone(UTC))[:19]}
    if are_items:
        return {**own, "invoice": invoice}
    changed = record.updatedat and record.updatedat.isoformat()
    values = {"updatedAt": changed, "status": record.status, "total": record.total, "currency": record.currency}
    return {**own, **invoice, **{name: value for name, value in values.items() if value is not None}}


def _link(request: httpx.Request, name: str, value: str) -> dict[str, Any]:
    return {"hydra:view": {"hydra:next": request.url.copy_set_param(name, value).raw_path.decode()}}


def _page_size(request: httpx.Request) -> int:
    return min(int(request.url.params.get("itemsPerPage", 20)), 1000)
