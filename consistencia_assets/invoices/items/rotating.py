"""The items layer as consistencia.yaml may declare it, where a run that names no RFCs chooses its own.

The RFCs take turns, in a rotation. A run's share of it is the RFCs that were checked longest ago, as many as fit in a
budget of requests to Syntage. Those RFCs are *covered*, and the others *wait* for a later run. An RFC is *too large* if
its listing alone would not fit in the budget.
"""

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from functools import partial

import pyarrow as pa

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.progress import Progress, ignore_progress
from consistencia_assets.core.run import Run
from consistencia_assets.core.schedule import Schedule
from consistencia_assets.invoices import upstream
from consistencia_assets.invoices.finding_tables import FindingTables
from consistencia_assets.invoices.findings import InvoiceFindings
from consistencia_assets.invoices.items.rotation import (
    Rotation,
    Share,
    choose_share,
    longest_unchecked_first,
    still_too_large,
)
from consistencia_assets.invoices.items.share_findings import TOO_LARGE, ShareFindings
from consistencia_assets.invoices.items.sides import ITEM_IDS, build_item_ids, snapshot_items, snapshot_syntage
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.invoices.listing.snapshot import count_ids_by_rfc, store_outcomes, store_rfcs, store_sweep
from consistencia_assets.invoices.report import doubt
from consistencia_assets.invoices.scope import InvoiceScope
from consistencia_assets.invoices.sides import Counted
from consistencia_assets.invoices.syntage import directory
from consistencia_assets.invoices.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.systems.api.client import OUT_OF_REQUESTS
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.results import Result
from consistencia_assets.warehouse.interface import Column, Row, Schema, WorkTable
from consistencia_assets.warehouse.work import WorkArea

# Two work tables of one row pass the share from step to step: as it was chosen, and as it turned out once listed.
_CHOSEN, _LISTED = "share_chosen", "share_listed"


@dataclass(frozen=True, kw_only=True)
class RotatingItems(InvoiceLayer):
    """The items layer with a rotation. A run that names RFCs (`run.groups`) works as in the built-in layer."""

    runs_at: Schedule | None

    @property
    def schedule(self) -> Schedule | None:
        return self.runs_at

    def summarise(self, systems: Systems, work: WorkArea, scope: InvoiceScope, counted: Counted) -> Row:
        """The run's row of the summary. If the run chose its own RFCs, the row says which it covered and left out.

        `rfc_filtro` has the covered RFCs, `rfcs_en_espera` those that wait, and `rfcs_demasiado_grandes` those that are
        too large. `peticiones` counts the requests. The run is complete only if every covered RFC was compared.
        """
        summary = super().summarise(systems, work, scope, counted)
        if scope.run.groups:
            return summary
        share = _read_share(work, _LISTED)
        return summary | {
            "rfc_filtro": ",".join(sorted(share.covered)),
            "completo": doubt(counted.detail, (), named=True) is None,
            "peticiones": share.requests,
            "rfcs_pendientes": len(share.waiting),
            "rfcs_en_espera": ",".join(sorted(share.waiting)) or None,
            "rfcs_demasiado_grandes": ",".join(sorted(share.too_large)) or None,
        }

    def build_result(
        self, systems: Systems, work: WorkArea, run: Run, summary: WorkTable, detail: WorkTable, found: FindingTables
    ) -> Result[InvoiceFindings]:
        """The result to publish, with the share if the run chose its own RFCs."""
        result = super().build_result(systems, work, run, summary, detail, found)
        if run.groups:
            return result
        return replace(result, findings=ShareFindings(**vars(result.findings), share=_read_share(work, _LISTED)))

    def too_large(self, systems: Systems) -> list[str]:
        """The RFCs that no run has enough requests for, and that nobody has acknowledged."""
        rfcs = still_too_large(self.published(systems).runs())
        return sorted(set(rfcs) - set(self.gaps(systems).acknowledged_groups())) if rfcs else []

    def not_compared(self, systems: Systems, result: Result[InvoiceFindings]) -> list[Row]:
        """A row for each RFC that the run could not compare.

        Alerts usually name such an RFC only if the previous run could compare it. One that is too large may never have
        been compared, so it is marked `is_news`, which has it alerted anyway.
        """
        rows = super().not_compared(systems, result)
        return [{**row, "is_news": True} if row.get("estado") == TOO_LARGE else row for row in rows]


def rotating_items(layer: InvoiceLayer, rotation: Rotation, schedule: Schedule | None) -> RotatingItems:
    """The built-in items `layer`, changed to choose its own RFCs and to run on that schedule."""
    items, syntage = layer.snapshots
    changes = {
        "timing": replace(layer.timing, chooses_groups=True),
        "snapshots": (replace(items, build=partial(_snapshot_items, rotation)), replace(syntage, build=_list_share)),
    }
    return RotatingItems(**{**vars(layer), **changes}, runs_at=schedule)


def _snapshot_items(rotation: Rotation, layer: InvoiceLayer, systems: Systems, work: WorkArea, run: Run) -> WorkTable:
    """Chooses the run's RFCs unless it names some, and takes the snapshot of their ids in the table of items."""
    if run.groups:
        return snapshot_items(layer, systems, work, run)
    api = systems.syntage
    upstream.ITEMS.require(systems)
    runs, acknowledged = layer.published(systems).runs(), set(layer.gaps(systems).acknowledged_groups())
    with _never_retried():
        with api.session(most_requests=rotation.max_requests):
            # Every RFC that Syntage has, with the URL paths under which its records are listed.
            paths = directory.entity_paths(api)
            rfcs = set(rotation.rfcs or paths)
            queue = longest_unchecked_first(rfcs - acknowledged, runs)
            share = choose_share(api, queue, paths, rotation.max_requests)
        share.acknowledged = sorted(rfcs & acknowledged)
        _require_an_rfc(share)
        _store_share(work, _CHOSEN, share)
        return build_item_ids(systems, work, list(share.covered))


def _require_an_rfc(share: Share) -> None:
    """Raises, with the reason, if the share covers no RFC."""
    if share.covered:
        return
    if not (share.too_large or share.waiting):
        raise Refused("There is no RFC to list: Syntage has none, or every one is acknowledged.")
    sizes = ", ".join(f"{rfc} needs {needs:,}" for rfc, needs in list(share.too_large.items())[:20])
    raise Refused(
        f"No RFC fits in the {share.max_requests:,} requests of `max_requests`, of which finding and counting the RFCs"
        f" took {share.requests:,}{f': {sizes} more' if sizes else ''}. Raise it in consistencia.yaml."
    )


class _FirstAlone(Sweep):
    """Lists the first RFC before any other starts.

    That RFC has waited longest, and may use up every request. So each run moves the rotation on by at least one RFC.
    """

    def pages(self, taxpayers: Sequence[Taxpayer], progress: Progress = ignore_progress) -> Iterator[pa.RecordBatch]:
        yield from super().pages(taxpayers[:1], progress)
        yield from super().pages(taxpayers[1:], progress)


def _list_share(layer: InvoiceLayer, systems: Systems, work: WorkArea, run: Run) -> WorkTable:
    """Takes the snapshot of Syntage for the chosen RFCs.

    Retries, and listings that have to start again, may use up the budget. An RFC that is cut short waits for a later
    run, unless it is the first, which had all the requests to itself and so is reported as an error.
    """
    if run.groups:
        return snapshot_syntage(layer, systems, work, run)
    api, share = systems.syntage, _read_share(work, _CHOSEN)
    taxpayers = [Taxpayer(rfc, paths) for rfc, paths in share.covered.items()]
    store_rfcs(work, share.covered, count_ids_by_rfc(work, work.reopen(ITEM_IDS.name)), share.covered, {})
    with _never_retried():
        with api.session(most_requests=share.max_requests - share.requests):
            records = store_sweep(work, _FirstAlone(api, window=None), taxpayers, systems.progress)
        share.requests += api.requests_sent
        if cut_short := [taxpayer.rfc for taxpayer in taxpayers[1:] if taxpayer.error == OUT_OF_REQUESTS]:
            share.covered = {rfc: paths for rfc, paths in share.covered.items() if rfc not in cut_short}
            share.waiting = cut_short + share.waiting
            store_outcomes(work, [taxpayer for taxpayer in taxpayers if taxpayer.rfc in share.covered])
        _store_share(work, _LISTED, share)
    return records


@contextmanager
def _never_retried() -> Iterator[None]:
    """Marks any failure as permanent. Dagster would retry a transient one, and so spend the requests twice."""
    try:
        yield
    except SystemFault as fault:
        fault.transient = False
        raise


def _store_share(work: WorkArea, name: str, share: Share) -> None:
    work.load_rows(Schema(name, (Column("share", "STRING"),)), [{"share": share.model_dump_json()}])


def _read_share(work: WorkArea, name: str) -> Share:
    return Share.model_validate_json(next(work.column(work.reopen(name), "share")))
