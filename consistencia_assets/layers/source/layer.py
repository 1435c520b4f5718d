"""The steps of the source layer."""

from dataclasses import replace
from datetime import time, timedelta

from consistencia_assets.connectors.syntage import directory, lookup
from consistencia_assets.connectors.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.reading import Reading, Timing
from consistencia_assets.gaps.states import open_gaps_by_rfc
from consistencia_assets.layers.layer import Layer, Snapshot, require_truth
from consistencia_assets.layers.listing import steps
from consistencia_assets.layers.listing.schemas import (
    DIFFERENCES,
    RFCS,
    SYNTAGE_SNAPSHOT,
    WAREHOUSE_IDS,
    listing_report,
)
from consistencia_assets.store.published import latest_run, published_detail
from consistencia_assets.store.upstream import LOG
from consistencia_assets.store.work import Work

REPORT = listing_report(
    "invoices_source_consistency", {"faltantes": "faltantes_bq", "excedente": "excedente_bq"}, windowed=True
)
LOG_IDS = replace(WAREHOUSE_IDS, description="A row per (rfc, id) whose latest row in the log is in the window.")


def snapshot_log(work: Work, reading: Reading) -> int:
    LOG.require(work.systems)
    return work.build("layers/source/warehouse_ids.sql")


def snapshot_rfcs(work: Work, reading: Reading) -> int:
    api, counts = work.systems.syntage, steps.warehouse_counts(work)
    with api.in_turn():
        if api.settings.syntage_route == "entities":
            paths = directory.entity_paths(api)
        else:
            paths = directory.taxpayer_paths(reading.rfcs or {*counts, *directory.credential_rfcs(api)})
    return steps.store_rfcs(work, reading.rfcs or {*counts, *paths}, counts, paths)


def snapshot_syntage(work: Work, reading: Reading) -> int:
    api, rfcs = work.systems.syntage, steps.rfcs_to_sweep(work)
    countable = set()
    if api.settings.source_method == "counts":
        countable = {row["rfc"] for row in rfcs} - _rfcs_with_findings(work)
    taxpayers = [
        Taxpayer(row["rfc"], row["paths"].split(), row["bq_count"] if row["rfc"] in countable else None) for row in rfcs
    ]
    with api.in_turn():
        rows = steps.store_sweep(work, Sweep(api, reading.window), taxpayers)
    if not reading.rfcs and not any(taxpayer.known or taxpayer.error for taxpayer in taxpayers):
        route = api.settings.syntage_route
        raise SystemFault("syntage", f"Syntage knows no RFC on the {route} route. {directory.other_route(api)}")
    # With an RFC in error, Syntage's side is not known to be empty, and the run is in doubt anyway.
    if not any(taxpayer.error for taxpayer in taxpayers):
        counted = sum(taxpayer.expected or 0 for taxpayer in taxpayers if taxpayer.only_counted)
        require_truth(rows + counted, reading, "syntage", "Syntage")
    return rows


def compare(work: Work, reading: Reading) -> None:
    work.build("layers/listing/differences.sql")
    _look_again(work)
    steps.conclude(work)


def look(work: Work) -> None:
    work.load(DIFFERENCES, [])
    _look_again(work)
    work.build("layers/listing/looks.sql")


def _look_again(work: Work) -> None:
    work.build_all("layers/source", "log_second_look", "arrived")
    answers = []
    if work.given(most_surplus=steps.MOST_SURPLUS_CANDIDATES).build("layers/source/ids_to_ask_for.sql"):
        with work.systems.syntage.in_turn():
            answers = list(lookup.ask(work.systems.syntage, work.read("ids_to_ask_for")))
    work.load_rows(lookup.ANSWERS, answers)


def _rfcs_with_findings(work: Work) -> set[str]:
    """Those for which equal counts prove nothing: a surplus may be hiding a loss."""
    rfcs = {row["rfc"] for row in open_gaps_by_rfc(work.systems) if row["layer"] == SOURCE.name}
    if last := latest_run(work.systems, REPORT, SOURCE.timing.mode):
        rfcs |= {row["rfc"] for row in published_detail(work.systems, REPORT, last) if not row["cuadra"]}
    return rfcs


SOURCE = Layer(
    name="source",
    question="Is every invoice of Syntage in the log?",
    timing=Timing(
        mode="api-source",
        backfill_mode="api-backfill",
        daily_at=time(6, 30),
        settle_buffer=lambda settings: timedelta(hours=settings.source_settle_buffer_hours),
    ),
    report=REPORT,
    snapshots=(
        Snapshot("log_snapshot", LOG_IDS, ("log",), snapshot_log),
        Snapshot("rfcs", RFCS, ("syntage",), snapshot_rfcs),
        Snapshot("syntage_snapshot", SYNTAGE_SNAPSHOT, ("syntage",), snapshot_syntage),
    ),
    compare=compare,
    look=look,
    uncomparable={"log": "layers/uncomparable_log_rows.sql", "syntage": "layers/listing/uncomparable_members.sql"},
    complete_summary=steps.count_not_compared,
)
