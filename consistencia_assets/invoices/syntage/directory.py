"""Which taxpayers Syntage has, and the URL path of each one's invoices.

The API has two routes to them, and SYNTAGE_ROUTE chooses one: `/entities/<id>`, or `/taxpayers/<rfc>`.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping

from consistencia_assets.core.errors import SystemFault, describe
from consistencia_assets.invoices.keys import normalise
from consistencia_assets.systems.api.client import RequestFailed
from consistencia_assets.systems.api.listing import LISTING_TRIES, Inconsistent, Member, Unknown
from consistencia_assets.systems.api.paging import segment
from consistencia_assets.systems.syntage.api import SyntageApi
from consistencia_assets.systems.syntage.collection import PAGE_SIZE, Collection


def entity_paths(api: SyntageApi) -> dict[str, list[str]]:
    """For each RFC, the paths of its entities. The API does not promise that an RFC has only one entity."""
    paths = defaultdict(set)
    for entity in _read_collection(api, "/entities", {}):
        taxpayer = entity.get("taxpayer")
        # An entity may be created before it has an RFC.
        if isinstance(taxpayer, dict) and (rfc := normalise(str(taxpayer.get("id") or ""))):
            paths[rfc].add(f"/entities/{segment(str(entity.get('id')))}")
    return {rfc: sorted(found) for rfc, found in paths.items()}


def credential_rfcs(api: SyntageApi) -> set[str]:
    """The RFCs for which Syntage holds a valid credential. The route `taxpayers` has no other list of them."""
    credentials = _read_collection(api, "/credentials", {"status": "valid"})
    return {normalise(str(credential.get("rfc") or "")) for credential in credentials} - {""}


def taxpayer_paths(rfcs: Iterable[str]) -> dict[str, list[str]]:
    """For each RFC, its one path on the route `taxpayers`. This makes no request."""
    return {rfc: [f"/taxpayers/{segment(rfc.upper())}"] for rfc in rfcs}


def other_route(api: SyntageApi) -> str:
    """A sentence of advice for when Syntage has nothing on the route that is set."""
    other = "taxpayers" if api.settings.syntage_route == "entities" else "entities"
    return f"Check SYNTAGE_URL and the key's account, or try SYNTAGE_ROUTE={other}."


def _read_collection(api: SyntageApi, path: str, query: Mapping[str, str], tries: int = LISTING_TRIES) -> list[Member]:
    """Every member of a collection, which is a list that the API gives page by page.

    A listing that disagrees with its total is made again, up to `tries` times in all.
    """
    collection = Collection(api, api.url(path, {**query, "itemsPerPage": PAGE_SIZE}), of_invoices=False)
    members = []
    try:
        while not collection.finished:
            members += collection.next_page()
    except RequestFailed as failure:
        if isinstance(failure, Inconsistent) and tries > 1:
            return _read_collection(api, path, query, tries - 1)
        # `Unknown` is a 404 for the collection itself.
        remedy = f" {other_route(api)}" if isinstance(failure, Unknown) else ""
        message = f"Syntage cannot list its taxpayers at {path}: {describe(failure)}.{remedy}"
        raise SystemFault("syntage", message, transient=failure.transient) from None
    return members
