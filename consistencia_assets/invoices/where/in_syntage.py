"""Asks Syntage for an invoice."""

from collections.abc import Collection
from datetime import timedelta

from consistencia_assets.core.errors import full_text
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.keys import normalise
from consistencia_assets.invoices.log.newest import newest_ids
from consistencia_assets.invoices.syntage.lookup import look_up, require_our_account
from consistencia_assets.invoices.syntage.values import RequestedValues, as_field
from consistencia_assets.invoices.values.columns import SideColumns, wanted
from consistencia_assets.invoices.where.answer import Answer
from consistencia_assets.systems.api.client import RequestFailed
from consistencia_assets.systems.api.times import parse_moment
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.syntage.api import SyntageApi
from consistencia_assets.warehouse.interface import Row

_RECENT = timedelta(days=14)


def find_in_syntage(systems: Systems, ids: Collection[str]) -> Answer:
    """Syntage's record of each of the ids.

    The API key of another account would get a 404 for every id. So the answer is "absent" only if Syntage does have
    some recent invoice of the log.
    """
    settings, api = systems.settings, systems.syntage
    if not settings.syntage_api_key:
        return Answer("not configured", note="SYNTAGE_API_KEY is not set.")
    requested = RequestedValues(wanted(settings))
    try:
        # These few requests do not wait for their turn behind another process that is using the API.
        with api.session(wait=False):
            rows = [row for key in sorted(ids) if (row := _fetch(api, key, requested))]
            if not rows:
                if not (recent_ids := _recent_logged_ids(systems)):
                    return Answer("unknown", note="It gave a 404, and the log has no recent invoice to try it with.")
                require_our_account(api, recent_ids)
    except RequestFailed as failure:
        return Answer("no answer", note=settings.redact(full_text(failure)))
    # A reply may leave out a field that is null, so a field that no reply has is taken as unknown, and not as NULL.
    given = {column: as_field(name) for name, column in requested.names.items() if any(row[column] for row in rows)}
    not_given = set(requested.names.values()) - given.keys()
    rows = [{column: value for column, value in row.items() if column not in not_given} for row in rows]
    not_found = sorted(set(ids) - {row["id"] for row in rows})
    note = f"Syntage does not have {', '.join(not_found)}." if rows and not_found else None
    return Answer.of(settings, rows, SideColumns("Syntage", given), note)


def _fetch(api: SyntageApi, invoice_id: str, requested: RequestedValues) -> Row | None:
    """The invoice's keys, date and requested values, or None if Syntage answers 404."""
    body = look_up(api, invoice_id, requested.properties("id", "uuid", "issuedAt")).body
    if body is None:
        return None
    uuid = normalise(str(body.get("uuid") or "")) or None
    return {"id": invoice_id, "uuid": uuid, "issuedat": parse_moment(body.get("issuedAt")), **requested.read_from(body)}


def _recent_logged_ids(systems: Systems) -> list[str]:
    """The ids of a few invoices that the pipeline wrote lately, and that our account must therefore have."""
    now = systems.settings.now()
    return list(filter(None, newest_ids(systems, Window(now - _RECENT, now))))
