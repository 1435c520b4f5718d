"""Asks Syntage about particular invoices and RFCs, as the second look and `doctor` do.

The API has two *routes* to an RFC's invoices, and SYNTAGE_ROUTE chooses one: `/entities/<id>`, or `/taxpayers/<rfc>`.
An *entity* is Syntage's record of a client. `asked` names the compared values, such as the total, to get with each
invoice. A `Sweep` counts and lists the invoices of a window.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

from consistencia_assets.core.errors import SystemFault, describe, full_text
from consistencia_assets.core.text import count_of
from consistencia_assets.core.threads import StepResult, run_on_threads
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.keys import normalise
from consistencia_assets.invoices.syntage.directory import entity_paths, other_route, taxpayer_paths
from consistencia_assets.invoices.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.invoices.syntage.values import RequestedValues
from consistencia_assets.systems.api.client import CONNECTIONS, Reply, RequestFailed
from consistencia_assets.systems.api.paging import segment
from consistencia_assets.systems.api.times import parse_moment
from consistencia_assets.systems.syntage.api import SyntageApi
from consistencia_assets.systems.syntage.collection import PAGE_SIZE
from consistencia_assets.warehouse.interface import Column, Row, Schema

# One row for each invoice that was looked up. `contradicts_listing` says that the lookup disproved its RFC's listing.
ANSWERS = Schema(
    "syntage_answers",
    (
        Column("rfc", "STRING"),
        Column("id", "STRING"),
        Column("deleted", "BOOL", "Whether Syntage has the id at no date. NULL if it would not say."),
        Column("error", "STRING"),
        Column("contradicts_listing", "BOOL"),
    ),
)
# An RFC with fewer invoices to ask for is not worth counting and listing.
FEWEST_TO_LIST = 20
# The most requests that one call of `ask_by_listing` may make.
_MOST_LISTING_REQUESTS = 1000


def invoice_path(invoice_id: str) -> str:
    return f"/invoices/{segment(invoice_id)}"


def ask(api: SyntageApi, invoices: Iterable[Row], listed: Window, asked: RequestedValues) -> Iterator[Row]:
    """Looks up each invoice by its id, and yields a row of ANSWERS for each, with the requested values.

    An invoice has `rfc`, `id_original` and `rfc_was_listed`. The last says that the RFC's invoices were listed for the
    window `listed`, and that this one was not among them. If the lookup finds it in that window, the listing was wrong.
    After that, or after a failed request, the RFC's remaining invoices get the same error without being looked up.
    """
    # If every request gets a 404, as under a wrong SYNTAGE_URL, then a 404 is no evidence of a deletion. So a path that
    # must exist is tried first.
    directory = "/entities" if api.settings.syntage_route == "entities" else "/credentials"
    if (control := api.get(api.url(directory, {"itemsPerPage": 1}))).body is None:
        raise control.failure(f"Syntage has no {directory}. {other_route(api)}")
    errors_by_rfc: dict[str, Row] = {}

    def answer_for(rfc: str, invoice_id: str, rfc_was_listed: bool) -> StepResult[Row]:
        answer: Row = {"rfc": rfc, "id": normalise(invoice_id)}
        if rfc not in errors_by_rfc:
            try:
                reply = look_up(api, invoice_id, asked.properties("id", "issuedAt"))
                answer |= asked.read_from(reply.body or {})
                # No body is a 404. And without a listing of the RFC, there is nothing that the reply could contradict.
                if reply.body is None or not rfc_was_listed:
                    return StepResult({**answer, "deleted": reply.body is None})
                if "issuedAt" not in reply.body:
                    raise reply.failure("The reply has no issuedAt")
                if not ((issued := parse_moment(reply.body["issuedAt"])) and issued in listed):
                    return StepResult({**answer, "deleted": False})
                contradiction = reply.failure(f"The listing lacks {invoice_id}, which a look-up finds in the window")
                errors_by_rfc[rfc] = {"error": full_text(contradiction), "contradicts_listing": True}
            except RequestFailed as failure:
                errors_by_rfc.setdefault(rfc, {"error": f"Looking up {invoice_id}: {full_text(failure)}"})
        return StepResult({**answer, **errors_by_rfc[rfc]})

    steps = (partial(answer_for, row["rfc"], row["id_original"], row["rfc_was_listed"]) for row in invoices)
    return run_on_threads(steps, CONNECTIONS)


def ask_by_listing(api: SyntageApi, invoices: Iterable[Row], asked: RequestedValues) -> Iterator[Row]:
    """Yields rows of ANSWERS for the RFCs whose invoices take fewer requests to list than to look up one by one.

    Each invoice has `rfc`, `id` and `issuedat`. An invoice that the listing lacks gets no answer, because Syntage may
    have it under another date. Only a lookup by its id can tell.
    """
    by_rfc: dict[str, list[Row]] = defaultdict(list)
    for invoice in invoices:
        by_rfc[invoice["rfc"]].append(invoice)
    rfcs = [rfc for rfc, some in by_rfc.items() if len(some) >= FEWEST_TO_LIST]
    paths, requests_left = _paths_of(api, rfcs) if rfcs else {}, _MOST_LISTING_REQUESTS
    for rfc in sorted(paths.keys() & rfcs, key=lambda rfc: -len(by_rfc[rfc])):
        if requests_left <= 0:
            return
        ids, dates = {invoice["id"] for invoice in by_rfc[rfc]}, [invoice["issuedat"] for invoice in by_rfc[rfc]]
        first, last = (moment.replace(microsecond=0) for moment in (min(dates), max(dates)))
        sweep, taxpayer = Sweep(api, Window(first, last + timedelta(seconds=1)), asked), Taxpayer(rfc, paths[rfc])
        total = sweep.total(taxpayer)
        requests_left -= len(taxpayer.paths)
        # The RFC is skipped if listing it takes more requests than looking up its ids, or more than are left.
        if total is None or (needs := total // PAGE_SIZE + len(taxpayer.paths)) > min(len(ids), requests_left):
            continue
        requests_left -= needs
        listed = (row for page in sweep.pages([taxpayer]) for row in page.to_pylist())
        found = {key: row for row in listed if (key := normalise(row["id"] or "")) in ids}
        for key, row in found.items():
            yield {
                "rfc": rfc,
                "id": key,
                "deleted": False,
                **{column.name: row[column.name] for column in asked.columns},
            }


def require_our_account(api: SyntageApi, logged_ids: Sequence[str]) -> None:
    """Raises unless Syntage has at least one of these ids from our log.

    The API key of another account is valid too, but gets a 404 for every invoice of ours. Each would look deleted.
    """
    if not logged_ids:
        raise SystemFault(
            "syntage",
            "The log has no other recent invoice with which to test SYNTAGE_API_KEY, so a 404 from Syntage does not"
            " prove a deletion.",
        )
    if all(look_up(api, invoice_id, {"properties[]": ["id"]}).body is None for invoice_id in logged_ids):
        raise SystemFault(
            "syntage",
            f"Syntage has none of {count_of(len(logged_ids), 'recent invoice')} of the log, so a 404 from it"
            " does not prove a deletion. Check that SYNTAGE_API_KEY is of the pipeline's account.",
        )


def require_line_items(api: SyntageApi, entities: Mapping[str, Sequence[str]]) -> None:
    """Asks for one line item of one entity, and raises if that fails. `entities` has each RFC's URL paths.

    An API key that may read invoices may still lack the right to read line items.
    """
    for rfc in sorted(entities)[:1]:
        url = api.url(f"{entities[rfc][0]}/invoices/line-items", {"itemsPerPage": 1})
        try:
            api.get(url, {"X-Pagination-Style": "cursor"})
        except RequestFailed as failure:
            message = f"The line items of {rfc} cannot be listed: {describe(failure)}."
            raise SystemFault("syntage", f"{message} Check the rights of SYNTAGE_API_KEY.") from None


def known_rfcs(api: SyntageApi, rfcs: Collection[str]) -> set[str]:
    """Those of the RFCs whose invoices Syntage will list."""
    if not rfcs:
        return set()
    paths = _paths_of(api, rfcs)

    def rfc_if_known(rfc: str) -> StepResult[str | None]:
        urls = [api.url(f"{path}/invoices", {"itemsPerPage": 1}) for path in paths.get(rfc, ())]
        with suppress(RequestFailed):
            if urls and all(api.get(url, {"X-Pagination-Style": "cursor"}).body is not None for url in urls):
                return StepResult(rfc)
        return StepResult(None)

    return set(filter(None, run_on_threads((partial(rfc_if_known, rfc) for rfc in rfcs), CONNECTIONS)))


def _paths_of(api: SyntageApi, rfcs: Collection[str]) -> dict[str, list[str]]:
    """The paths of at least these RFCs on the route that is set, by RFC. An RFC that has no entity is left out."""
    return entity_paths(api) if api.settings.syntage_route == "entities" else taxpayer_paths(rfcs)


def look_up(api: SyntageApi, invoice_id: str, query: Mapping[str, list[str]]) -> Reply:
    """Gets one invoice, trying its id as given, in lower case and in upper case.

    The body is None if all three are 404.
    """
    for form in dict.fromkeys([invoice_id, normalise(invoice_id), invoice_id.upper()]):
        reply = api.get(api.url(invoice_path(form), query))
        if reply.body is not None:
            break
    return reply
