"""How far back the source layer lists the recent writes of each RFC.

Besides its window, a current run lists the invoices of any date that Syntage has written since the run before it.
"""

from collections.abc import Collection, Mapping
from datetime import datetime

from consistencia_assets.core.window import ALL_TIME
from consistencia_assets.invoices.index.documents import key_variants
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.invoices.recent_writes import NO_WRITES, RecentWrites
from consistencia_assets.invoices.upstream import LOG
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.clock import Clock
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import sql_file


def written_since_by_rfc(
    layer: InvoiceLayer, systems: Systems, writes: RecentWrites, rfcs: Collection[str], ids_in_log: Mapping[str, int]
) -> dict[str, datetime]:
    """For each of Syntage's `rfcs`, the time since which its writes are listed. ALL_TIME.lower means all its invoices.

    `writes.since` is where the layer's last complete run stopped judging writes. `ids_in_log` has the number of ids
    that each RFC has in the log's window.
    """
    # This is a backfill or a run of named RFCs, which lists only its window.
    if writes is NO_WRITES:
        return {}
    earlier = {} if writes.is_first_run else _earlier_runs(layer, systems)
    since = dict.fromkeys(rfcs, writes.since)
    if not writes.is_first_run:
        # Even a complete run may have left a few RFCs out, so each goes back to the last run that compared it. One that
        # no run has compared is a new client, whose whole history is listed.
        since = {
            rfc: min(writes.since, earlier[rfc]["judged_until"]) if rfc in earlier else ALL_TIME.lower for rfc in rfcs
        }
    # This is None for an RFC of which it is not yet known whether the log has any invoice.
    is_in_log = {rfc: bool(ids_in_log.get(rfc)) or earlier.get(rfc, {}).get("is_in_log") for rfc in rfcs}
    # Searching the log at every date is costly on BigQuery, so it is done only for the RFCs with None. Later runs know
    # the answer from this run's report.
    found = _rfcs_in_log(systems, [rfc for rfc, known in is_in_log.items() if known is None])
    # If the log has no invoice of a client, then its invoices of every date are missing, and not only its recent
    # writes. So all of them are listed.
    return {rfc: since[rfc] if is_in_log[rfc] or rfc in found else ALL_TIME.lower for rfc in rfcs}


def _rfcs_in_log(systems: Systems, rfcs: Collection[str]) -> set[str]:
    """Those of the RFCs that the log has a row of, at any date.

    An RFC that the log writes in an unusual way is not found. The only harm is that more of it is listed than need be.
    """
    if not rfcs:
        return set()
    forms = sorted({form for rfc in rfcs for form in key_variants(rfc)})
    query = sql_file("invoices/source/rfcs_in_log.sql", log=LOG.table(systems.settings), forms=forms)
    return {row["rfc"] for row in systems.warehouse.rows(query)}


def _earlier_runs(layer: InvoiceLayer, systems: Systems) -> dict[str, Row]:
    """For each RFC that an earlier current run has compared, a row with `judged_until` and `is_in_log`.

    The RFC's writes have been judged up to `judged_until`. `is_in_log` says whether the log has an invoice of the RFC,
    and is None if that is not known.
    """
    published = layer.published(systems)
    query = sql_file(
        "invoices/source/earlier_runs.sql",
        summary=published.select("summary"),
        detail=published.select("detail"),
        current_mode=layer.timing.mode,
        beginning_of_time=ALL_TIME.lower,
        clock=Clock.of(systems.settings),
    )
    return {row["rfc"]: row for row in systems.warehouse.rows(query)}
