"""The three snapshots of the source layer: the log's ids, the RFCs to list, and what Syntage lists for those RFCs.

An RFC's *paths* are the URL paths under which Syntage has its invoices. They depend on the *route*, which is the
setting SYNTAGE_ROUTE: `entities` or `taxpayers`. A `Taxpayer` is an RFC to list, and a `Sweep` lists them all.
"""

from collections.abc import Sequence
from dataclasses import replace

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.run import Run
from consistencia_assets.core.text import count_of
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.findings import require_source_rows
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.invoices.listing.schemas import RFCS, WAREHOUSE_IDS
from consistencia_assets.invoices.listing.snapshot import count_ids_by_rfc, store_rfcs, store_sweep
from consistencia_assets.invoices.source.changes import written_since_by_rfc
from consistencia_assets.invoices.source.sides import open_log, requested_values
from consistencia_assets.invoices.syntage import directory
from consistencia_assets.invoices.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.syntage.api import SyntageApi
from consistencia_assets.warehouse.interface import WorkTable
from consistencia_assets.warehouse.sql import Fragment, sql
from consistencia_assets.warehouse.work import WorkArea

LOG_IDS = replace(WAREHOUSE_IDS, description="A row per (rfc, id) that the log has in the window.")


def snapshot_log(layer: InvoiceLayer, systems: Systems, work: WorkArea, run: Run) -> WorkTable:
    """A row for each id and RFC that the log has in the window."""
    log = open_log(systems, work, layer.scope_of(systems.settings, run))
    return log.build_snapshot(LOG_IDS.name, [Fragment(name) for name in LOG_IDS.names])


def snapshot_rfcs(layer: InvoiceLayer, systems: Systems, work: WorkArea, run: Run) -> WorkTable:
    """The RFCs that the run names, or else all that the log, the open gaps or Syntage know."""
    api, ids_in_log = systems.syntage, count_ids_by_rfc(work, work.reopen(LOG_IDS.name))
    known_here = {*ids_in_log, *(_rfcs_with_gaps(layer, systems) if run.is_current else ())}
    with api.session():
        if api.settings.syntage_route == "entities":
            paths = directory.entity_paths(api)
        else:
            paths = directory.taxpayer_paths(run.groups or {*known_here, *directory.credential_rfcs(api)})
    written_since = written_since_by_rfc(layer, systems, layer.recent_writes(systems, run), paths, ids_in_log)
    return store_rfcs(work, run.groups or {*known_here, *paths}, ids_in_log, paths, written_since)


def snapshot_syntage(layer: InvoiceLayer, systems: Systems, work: WorkArea, run: Run) -> WorkTable:
    """Lists each RFC's invoices of the window, and its recent writes. Raises if the result can prove nothing."""
    api = systems.syntage
    # The largest go first, so that no long listing is left to run alone at the end. `bq_count` counts the log's ids.
    rfcs = sorted(work.read(work.reopen(RFCS.name)), key=lambda row: (-row["bq_count"], row["rfc"]))
    expected = {}
    # With SOURCE_METHOD=counts, an RFC's window is not listed if Syntage counts as many invoices as the log has.
    if api.settings.source_method == "counts":
        always_listed = _rfcs_to_list_anyway(layer, systems, work, run)
        expected = {row["rfc"]: row["bq_count"] for row in rfcs if row["rfc"] not in always_listed}
    # `escritos_desde` (written since) is the time from which the RFC's writes outside the window are listed too.
    taxpayers = [
        Taxpayer(row["rfc"], row["paths"].split(), expected.get(row["rfc"]), row["escritos_desde"]) for row in rfcs
    ]
    settling = Window(layer.scope_of(systems.settings, run).settled_before, run.run_at)
    sweep = Sweep(api, run.window, requested_values(systems), settling)
    with api.session():
        records = store_sweep(work, sweep, taxpayers, systems.progress)
    if not run.groups:
        _require_our_clients(api, taxpayers, {row["rfc"] for row in rfcs if row["bq_count"]})
    # If some RFC is in error, Syntage's side is not known to be empty, and the run will be incomplete anyway.
    if not any(taxpayer.error for taxpayer in taxpayers):
        only_counted = sum(taxpayer.expected or 0 for taxpayer in taxpayers if taxpayer.only_counted)
        require_source_rows(records.row_count - sweep.recent_write_rows + only_counted, run, "syntage", "Syntage")
    return records


def _require_our_clients(api: SyntageApi, taxpayers: Sequence[Taxpayer], rfcs_in_log: set[str]) -> None:
    """Raises if Syntage knows none of the RFCs, or none of those that the log has in the window."""
    # `known` means that Syntage has answered for the RFC. If the listing failed, Syntage may know the RFC all the same.
    maybe_known = {taxpayer.rfc for taxpayer in taxpayers if taxpayer.known or taxpayer.error}
    if not maybe_known:
        route = api.settings.syntage_route
        raise SystemFault("syntage", f"Syntage knows no RFC on the {route} route. {directory.other_route(api)}")
    # Another account's invoices would open gaps that could never close, and every later run would be incomplete.
    if rfcs_in_log and not rfcs_in_log & maybe_known:
        raise SystemFault(
            "syntage",
            f"Syntage knows none of the {count_of(len(rfcs_in_log), 'RFC')} of the log's window."
            " Check that SYNTAGE_API_KEY is of the pipeline's account.",
        )


def _rfcs_with_gaps(layer: InvoiceLayer, systems: Systems) -> set[str]:
    return {row["rfc"] for row in layer.gaps(systems).open_by_group()}


def _rfcs_to_list_anyway(layer: InvoiceLayer, systems: Systems, work: WorkArea, run: Run) -> set[str]:
    """The RFCs for which equal counts prove nothing, even with SOURCE_METHOD=counts.

    They have an open gap, a finding in the last run, or an id that a later row took out of the window. In each case the
    log's count may be too high by something that would hide a loss.
    """
    log, log_ids = open_log(systems, work, layer.scope_of(systems.settings, run)), work.reopen(LOG_IDS.name)
    moved_out = log.moved_out(log_ids, log.look_up(None, log_ids))
    rfcs = {row["rfc"] for row in work.rows(sql("SELECT DISTINCT rfc FROM {{ moved_out }}", moved_out=moved_out))}
    if last_run := layer.latest_run(systems, current=True):
        rfcs |= {row["rfc"] for row in layer.stored_findings(systems, last_run).detail if not row["cuadra"]}
    return rfcs | _rfcs_with_gaps(layer, systems)
