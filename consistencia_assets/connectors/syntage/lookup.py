"""Asks Syntage for single invoices."""

from collections.abc import Iterable, Iterator
from functools import partial

from consistencia_assets.connectors.side_by_side import Done, side_by_side
from consistencia_assets.connectors.syntage.api import CONNECTIONS, RequestFailed, SyntageApi
from consistencia_assets.connectors.syntage.directory import other_route, segment
from consistencia_assets.connectors.warehouse.interface import Column, Row, Schema
from consistencia_assets.core.keys import normalise

ANSWERS = Schema(
    "syntage_answers",
    (
        Column("rfc", "STRING"),
        Column("id", "STRING"),
        Column("deleted", "BOOL", "Whether Syntage has the id at no date. NULL if it would not say."),
        Column("error", "STRING"),
    ),
)


def invoice_path(invoice_id: str) -> str:
    return f"/invoices/{segment(invoice_id)}"


def ask(api: SyntageApi, invoices: Iterable[Row]) -> Iterator[Row]:
    """A row of ANSWERS for each `rfc` and `id_original`."""
    # Where everything is a 404, as under a wrong SYNTAGE_URL, a 404 shows no deletion.
    directory = "/entities" if api.settings.syntage_route == "entities" else "/credentials"
    if (control := api.get(api.url(directory, {"itemsPerPage": 1}))).body is None:
        raise control.failure(f"Syntage has no {directory}. {other_route(api)}")
    failed_rfcs: dict[str, str] = {}

    def one(rfc: str, spelt: str) -> Done[Row]:
        answer = {"rfc": rfc, "id": normalise(spelt)}
        if rfc not in failed_rfcs:
            try:
                ids = dict.fromkeys([spelt, normalise(spelt), spelt.upper()])
                replies = (api.get(api.url(invoice_path(one_id), {"properties[]": "id"})) for one_id in ids)
                return Done({**answer, "deleted": all(reply.body is None for reply in replies)})
            except RequestFailed as failure:
                failed_rfcs[rfc] = f"Looking up {spelt}: {failure}"
        return Done({**answer, "error": failed_rfcs[rfc]})

    return side_by_side((partial(one, row["rfc"], row["id_original"]) for row in invoices), CONNECTIONS)
