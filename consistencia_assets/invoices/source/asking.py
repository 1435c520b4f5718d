"""Asks Syntage about single invoices, where its listing and the log are not enough to judge them.

A surplus candidate is an id that the log has in the window and that the listing lacks. A gap has arrived if it is of a
missing invoice that the log has now. `requested` names the compared values, such as the total, to get from Syntage.
Of a `SyntageSnapshot`, `listed` has the invoices of the complete listings, and `swept` has a row for each RFC, whose
`estado` is "ok" if Syntage knew the RFC and answered without an error.
"""

from collections.abc import Collection
from datetime import timedelta

from consistencia_assets.core.text import BLANKS
from consistencia_assets.core.window import ALL_TIME, Window
from consistencia_assets.invoices.listing.sides import MOST_SURPLUS_CANDIDATES
from consistencia_assets.invoices.listing.snapshot import SyntageSnapshot
from consistencia_assets.invoices.scope import InvoiceScope
from consistencia_assets.invoices.syntage import lookup
from consistencia_assets.invoices.syntage.values import RequestedValues
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.interface import Query, Row, WorkTable
from consistencia_assets.warehouse.sql import Relation, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea


def ask_syntage(
    systems: Systems,
    work: WorkArea,
    scope: InvoiceScope,
    requested: RequestedValues,
    syntage: SyntageSnapshot,
    candidates: WorkTable,
    open_gaps: WorkTable,
    stored: WorkTable,
    latest: Relation,
) -> WorkTable:
    """Asks Syntage about the surplus `candidates`, and about the open gaps that its listing lacks.

    It returns a row for each invoice that was asked for: whether it is deleted, its values, or an error. Each costs a
    request, so a run does not ask for all, and ids_to_ask_for.sql has the limits. `stored` has those of the looked-up
    keys that the log has now, and `latest` has the log's latest row of each.
    """
    api, schema = systems.syntage, requested.added_to(lookup.ANSWERS)
    gaps = sql_file("invoices/source/unlisted_gaps.sql", open_gaps=open_gaps, stored=stored, listed=syntage.listed)
    answers = _list_arrived_gaps(systems, work, requested, gaps) if requested.names and open_gaps.row_count else []
    query = sql_file(
        "invoices/source/ids_to_ask_for.sql",
        candidates=candidates,
        most_candidates=MOST_SURPLUS_CANDIDATES,
        latest=latest,
        listed=syntage.listed,
        swept=syntage.swept,
        gaps=gaps,
        compares_values=bool(requested.names),
        answered_rfcs=sorted({answer["rfc"] for answer in answers}),
        run_id=scope.run.id,
        blanks=BLANKS,
    )
    ids = work.build("ids_to_ask_for", query)
    if not ids.row_count:
        return work.load_rows(schema, answers)
    with api.session():
        answers += lookup.ask(api, work.read(ids), scope.window, requested)
        table = work.load_rows(schema, answers)
        with_deletions = {answer["rfc"] for answer in answers if answer.get("deleted")}
        unknown = _check_deletions(systems, work, scope, syntage, table, with_deletions) if with_deletions else set()
    if not unknown:
        return table
    systems.announce(f"Syntage does not know {', '.join(sorted(unknown)[:10])}, whose gaps stay open.")
    return work.load_rows(schema, [answer for answer in answers if answer["rfc"] not in unknown])


def _list_arrived_gaps(systems: Systems, work: WorkArea, requested: RequestedValues, gaps: Query) -> list[Row]:
    """Gets the values of missing invoices that have arrived by listing their dates, where that takes fewer requests."""
    template = "SELECT rfc, id, issuedat FROM {{ gaps }} WHERE has_arrived AND issuedat IS NOT NULL"
    arrived = work.build("arrived", sql(template, gaps=gaps))
    if arrived.row_count < lookup.FEWEST_TO_LIST:
        return []
    with systems.syntage.session():
        return list(lookup.ask_by_listing(systems.syntage, work.read(arrived), requested))


def _check_deletions(
    systems: Systems,
    work: WorkArea,
    scope: InvoiceScope,
    syntage: SyntageSnapshot,
    answers: WorkTable,
    rfcs: Collection[str],
) -> set[str]:
    """Returns those of the RFCs that Syntage does not know at all, for which a 404 therefore shows no deletion.

    It first asks for up to ten recent invoices of the log that are not in `answers`. It raises if Syntage has none of
    them, since the API key is then taken to be another account's.
    """
    api = systems.syntage
    # The API key is tried with ids of today's window, or of the run's own if that starts earlier, as a backfill's does.
    todays_lower = scope.settled_before.replace(microsecond=0) - timedelta(days=systems.settings.window_days)
    recent = LOG.dated(systems).within(Window(min(todays_lower, scope.window.lower), ALL_TIME.end))
    query = sql_file(
        "invoices/source/control_ids.sql", log=recent, listed=syntage.comparable, answers=answers, blanks=BLANKS
    )
    lookup.require_our_account(api, [row["id_original"] for row in work.rows(query)])
    not_listed = set(rfcs) - {row["rfc"] for row in work.read(syntage.swept) if row["estado"] == "ok"}
    return not_listed - lookup.known_rfcs(api, not_listed)
