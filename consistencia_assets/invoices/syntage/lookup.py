"""Asks Syntage for given invoices."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from datetime import timedelta
from functools import partial

from consistencia_assets.core.errors import SystemFault, describe, full_text
from consistencia_assets.core.threads import StepResult, run_on_threads
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.keys import normalise
from consistencia_assets.invoices.syntage.directory import entity_paths, other_route, segment, taxpayer_paths
from consistencia_assets.invoices.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.invoices.syntage.values import Asked
from consistencia_assets.systems.syntage.api import CONNECTIONS, Reply, RequestFailed, SyntageApi
from consistencia_assets.systems.syntage.collection import PAGE_SIZE
from consistencia_assets.systems.syntage.times import parse_moment
from consistencia_assets.warehouse.interface import Column, Row, Schema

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
_MOST_LISTING_REQUESTS = 1000


def invoice_path(invoice_id: str) -> str:
    return f"/invoices/{segment(invoice_id)}"


def ask(api: SyntageApi, invoices: Iterable[Row], listed: Window, asked: Asked) -> Iterator[Row]:
    """A row of ANSWERS, with its values, for each `rfc` and `id_original`.

    If `rfc_was_listed`, its listing of that window lacked it.
    """
    # Where everything is a 404, as under a wrong SYNTAGE_URL, a 404 shows no deletion.
    directory = "/entities" if api.settings.syntage_route == "entities" else "/credentials"
    if (control := api.get(api.url(directory, {"itemsPerPage": 1}))).body is None:
        raise control.failure(f"Syntage has no {directory}. {other_route(api)}")
    troubles: dict[str, Row] = {}

    def one(rfc: str, spelt: str, rfc_was_listed: bool) -> StepResult[Row]:
        answer: Row = {"rfc": rfc, "id": normalise(spelt)}
        if rfc not in troubles:
            try:
                reply = look_up(api, spelt, asked.properties("id", "issuedAt"))
                answer |= asked.of(reply.body or {})
                if reply.body is None or not rfc_was_listed:
                    return StepResult({**answer, "deleted": reply.body is None})
                if "issuedAt" not in reply.body:
                    raise reply.failure("The reply has no issuedAt")
                if not ((issued := parse_moment(reply.body["issuedAt"])) and issued in listed):
                    return StepResult({**answer, "deleted": False})
                contradiction = reply.failure(f"The listing lacks {spelt}, which a look-up finds in the window")
                troubles[rfc] = {"error": full_text(contradiction), "contradicts_listing": True}
            except RequestFailed as failure:
                troubles.setdefault(rfc, {"error": f"Looking up {spelt}: {full_text(failure)}"})
        return StepResult({**answer, **troubles[rfc]})

    steps = (partial(one, row["rfc"], row["id_original"], row["rfc_was_listed"]) for row in invoices)
    return run_on_threads(steps, CONNECTIONS)


def ask_by_listing(api: SyntageApi, invoices: Iterable[Row], asked: Asked) -> Iterator[Row]:
    """Rows of ANSWERS for the RFCs whose invoices take fewer requests to list than to look up one by one.

    Each invoice has `rfc`, `id` and `issuedat`. One that the listing lacks gets no answer: it may have another date.
    """
    by_rfc: dict[str, list[Row]] = defaultdict(list)
    for invoice in invoices:
        by_rfc[invoice["rfc"]].append(invoice)
    rfcs = [rfc for rfc, some in by_rfc.items() if len(some) >= FEWEST_TO_LIST]
    paths, requests_left = _paths(api, rfcs) if rfcs else {}, _MOST_LISTING_REQUESTS
    for rfc in sorted(paths.keys() & rfcs, key=lambda rfc: -len(by_rfc[rfc])):
        if requests_left <= 0:
            return
        ids, dates = {one["id"] for one in by_rfc[rfc]}, [one["issuedat"] for one in by_rfc[rfc]]
        first, last = (moment.replace(microsecond=0) for moment in (min(dates), max(dates)))
        sweep, taxpayer = Sweep(api, Window(first, last + timedelta(seconds=1)), asked), Taxpayer(rfc, paths[rfc])
        total = sweep.total(taxpayer)
        requests_left -= len(taxpayer.paths)
        if total is None or (needs := total // PAGE_SIZE + len(taxpayer.paths)) > min(len(ids), requests_left):
            continue
        requests_left -= needs
        listed = (row for page in sweep.pages([taxpayer]) for row in page.to_pylist())
        found = {key: row for row in listed if (key := normalise(row["id"] or "")) in ids}
        for key, row in found.items():
            yield {"rfc": rfc, "id": key, "deleted": False, **{one.name: row[one.name] for one in asked.columns}}


def require_our_account(api: SyntageApi, logged_ids: Sequence[str]) -> None:
    """Another account's key is valid too, and gets a 404 for every invoice of ours."""
    if all(look_up(api, spelt, {"properties[]": ["id"]}).body is None for spelt in logged_ids):
        raise SystemFault(
            "syntage",
            f"Syntage has none of {len(logged_ids)} recent invoice(s) of the log, so a 404 from it shows no deletion."
            " Check that SYNTAGE_API_KEY is of the pipeline's account.",
        )


def require_line_items(api: SyntageApi, entities: Mapping[str, Sequence[str]]) -> None:
    """Asks for one line item of one entity: a key that can read invoices may not be allowed these."""
    for rfc in sorted(entities)[:1]:
        url = api.url(f"{entities[rfc][0]}/invoices/line-items", {"itemsPerPage": 1})
        try:
            api.get(url, {"X-Pagination-Style": "cursor"})
        except RequestFailed as failure:
            message = f"The line items of {rfc} cannot be listed: {describe(failure)}."
            raise SystemFault("syntage", f"{message} Check the rights of SYNTAGE_API_KEY.") from None


def known_rfcs(api: SyntageApi, rfcs: Collection[str]) -> set[str]:
    """Those whose invoices Syntage will list."""
    if not rfcs:
        return set()
    paths = _paths(api, rfcs)

    def one(rfc: str) -> StepResult[str | None]:
        urls = [api.url(f"{path}/invoices", {"itemsPerPage": 1}) for path in paths.get(rfc, ())]
        with suppress(RequestFailed):
            if urls and all(api.get(url, {"X-Pagination-Style": "cursor"}).body is not None for url in urls):
                return StepResult(rfc)
        return StepResult(None)

    return set(filter(None, run_on_threads((partial(one, rfc) for rfc in rfcs), CONNECTIONS)))


def _paths(api: SyntageApi, rfcs: Collection[str]) -> dict[str, list[str]]:
    return entity_paths(api) if api.settings.syntage_route == "entities" else taxpayer_paths(rfcs)


def look_up(api: SyntageApi, spelt: str, query: Mapping[str, list[str]]) -> Reply:
    for spelling in dict.fromkeys([spelt, normalise(spelt), spelt.upper()]):
        reply = api.get(api.url(invoice_path(spelling), query))
        if reply.body is not None:
            break
    return reply
