"""Syntage's API in memory, with the awkward habits of the real one.

It ignores filters that it does not know, includes the bounds of both `[after]` and `[before]`, pages by cursor, links
to a next page even from its last, gives a total only on request, and leaves out fields that are null.
Its replies follow Hydra, a convention for JSON APIs, in which `hydra:member` has a page's records.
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
    """An invoice, or one of its line items. An item has an id of its own, and its invoice's uuid and date."""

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
    """The API's data. An entity is a taxpayer's account, and one RFC may have several."""

    def __init__(self) -> None:
        # Each entity's RFC, by its id.
        self.entities: dict[str, str] = {}
        # The invoices and the items of each entity, by its id, in the order of their dates and ids.
        self.invoices: dict[str, list[Invoice]] = defaultdict(list)
        self.items: dict[str, list[Invoice]] = defaultdict(list)
        self.by_id: dict[str, Invoice] = {}

    def entity(self, rfc: str, number: int = 1) -> str:
        """Registers the RFC's entity with that number, if it is new, and returns its id."""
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
        """Puts the invoice in place of the one that has its id."""
        self.delete(invoice.id)
        self.add(invoice)

    def transport(self) -> httpx.BaseTransport:
        """What an httpx client needs in order to reach this API without a socket."""
        return httpx.MockTransport(self.answer)

    def answer(self, request: httpx.Request) -> httpx.Response:
        status, body = 401, None
        if request.headers.get("X-API-Key") == KEY:
            body = self._route(request)
            status = 404 if body is None else 200
        headers = {"Content-Type": "application/ld+json", "X-Request-ID": str(uuid.uuid4())}
        return httpx.Response(status, headers=headers, content=orjson.dumps(body or {"message": "No."}))

    def _route(self, request: httpx.Request) -> dict[str, Any] | None:
        """The body of the reply to a request, or None for a 404."""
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
    """One page of a collection that is paged by number, as entities and credentials are."""
    page, size = int(request.url.params.get("page", 1)), _page_size(request)
    body = {"hydra:member": members[(page - 1) * size : page * size], "hydra:totalItems": len(members)}
    return {**body, **_link(request, "page", str(page + 1))} if page * size < len(members) else body


def _by_cursor(request: httpx.Request, records: Sequence[Invoice], *, are_items: bool) -> dict[str, Any]:
    """One page of invoices or items, after the cursor in `id[lt]`. The listing of items ignores every date filter."""
    query = request.url.params
    filters = httpx.QueryParams() if are_items else query
    start, end = 0, len(records)
    for name, value in filters.items():
        if name == "issuedAt[after]":
            start = bisect_left(records, datetime.fromisoformat(value), key=_ISSUED)
        elif name in ("issuedAt[before]", "issuedAt[strictly_before]"):
            cut = bisect_left if "strictly" in name else bisect_right
            end = cut(records, datetime.fromisoformat(value), key=_ISSUED)
    if written := _filters_on_writing(filters):
        records = [invoice for invoice in records[start:end] if _is_written_within(invoice, written)]
        start, end = 0, len(records)
    body: dict[str, Any] = {}
    # This header is how a client asks for the total.
    if request.headers.get("X-Pagination-Enable-Partial") == "0":
        body["hydra:totalItems"] = end - start
    # A cursor is the date and the id of the previous page's last record, with an underscore between them.
    if cursor := query.get("id[lt]"):
        issued, _, last_id = cursor.partition("_")
        start = bisect_right(records, (datetime.fromisoformat(issued), last_id), key=_ORDER)
    page = records[start : min(end, start + _page_size(request))]
    following = f"{page[-1].issuedat.isoformat()}_{page[-1].id}" if page else query.get("id[lt]", "")
    members = [_member(record, are_items=are_items) for record in page]
    return {**body, "hydra:member": members, **_link(request, "id[lt]", following)}


def _filters_on_writing(query: httpx.QueryParams) -> dict[str, tuple[datetime, datetime]]:
    """The spans that the query sets on `createdat` and `updatedat`, each as its lower bound and its end."""
    return {
        name.lower(): (datetime.fromisoformat(lower), datetime.fromisoformat(end))
        for name in ("createdAt", "updatedAt")
        if (lower := query.get(f"{name}[after]")) and (end := query.get(f"{name}[strictly_before]"))
    }


def _is_written_within(record: Invoice, spans: dict[str, tuple[datetime, datetime]]) -> bool:
    return all((moment := getattr(record, name)) and lower <= moment < end for name, (lower, end) in spans.items())


def _member(record: Invoice, *, are_items: bool) -> dict[str, Any]:
    """An invoice or an item as the API returns it."""
    issued = record.issuedat.astimezone(UTC).isoformat(timespec="milliseconds").replace("+00:00", "Z")
    invoice = {"uuid": record.uuid, "issuedAt": issued}
    # The real API formats some times as ISO 8601 and others with a space and no zone.
    own = {"id": record.id, "createdAt": str(record.createdat.astimezone(UTC))[:19]}
    if are_items:
        return {**own, "invoice": invoice}
    changed = record.updatedat and record.updatedat.isoformat()
    values = {"updatedAt": changed, "status": record.status, "total": record.total, "currency": record.currency}
    return {**own, **invoice, **{name: value for name, value in values.items() if value is not None}}


def _link(request: httpx.Request, name: str, value: str) -> dict[str, Any]:
    """The link to the next page, which is this request with the parameter `name` set to `value`."""
    return {"hydra:view": {"hydra:next": request.url.copy_set_param(name, value).raw_path.decode()}}


def _page_size(request: httpx.Request) -> int:
    return min(int(request.url.params.get("itemsPerPage", 20)), 1000)
