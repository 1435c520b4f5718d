"""The items layer as consistencia.yaml may declare it: a run that is given no RFCs takes its share of a rotation."""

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
from consistencia_assets.invoices.findings import InvoiceFindings
from consistencia_assets.invoices.items import layer as named
from consistencia_assets.invoices.items.rotation import (
    Rotation,
    Share,
    choose_share,
    longest_unchecked_first,
    still_too_large,
)
from consistencia_assets.invoices.items.share_findings import ShareFindings
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.invoices.listing import steps
from consistencia_assets.invoices.listing.schemas import SWEPT
from consistencia_assets.invoices.report import doubt
from consistencia_assets.invoices.syntage import directory
from consistencia_assets.invoices.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.store.work import WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.syntage.api import OUT_OF_REQUESTS
from consistencia_assets.tracking.layers.layer import Findings
from consistencia_assets.warehouse.interface import Column, Row, Schema
from consistencia_assets.warehouse.published import published_runs

# Work tables of one row: the share as it was chosen, and as it was listed.
_CHOSEN, _LISTED = "share_chosen", "share_listed"


@dataclass(frozen=True, kw_only=True)
class RotatingItems(InvoiceLayer):
    runs_at: Schedule | None

    @property
    def schedule(self) -> Schedule | None:
        return self.runs_at

    def findings(self, work: WorkArea) -> InvoiceFindings:
        findings = super().findings(work)
        if findings.summary["peticiones"] is None:
            return findings
        return ShareFindings(**vars(findings), share=_stored(work, _LISTED))

    def too_large(self, systems: Systems) -> list[str]:
        """The RFCs that no run has room for, and that nobody has acknowledged."""
        rfcs = still_too_large(published_runs(systems, self.report))
        return sorted(set(rfcs) - set(self.gaps(systems).acknowledged_groups())) if rfcs else []

    def not_compared(self, systems: Systems, findings: Findings) -> list[Row]:
        too_large = findings.share.too_large if isinstance(findings, ShareFindings) else {}
        rows = super().not_compared(systems, findings)
        return [{**row, "is_news": True} if row["rfc"] in too_large else row for row in rows]


def rotating_items(layer: InvoiceLayer, rotation: Rotation, schedule: Schedule | None) -> RotatingItems:
    items, syntage = layer.snapshots
    changes = {
        "timing": replace(layer.timing, chooses_groups=True),
        "snapshots": (replace(items, fill=partial(_choose, layer, rotation)), replace(syntage, fill=_list)),
        "find": _find,
        "complete_summary": _complete_summary,
    }
    return RotatingItems(**{**vars(layer), **changes}, runs_at=schedule)


def _choose(layer: InvoiceLayer, rotation: Rotation, work: WorkArea, run: Run) -> int:
    """Chooses the RFCs, and takes the snapshot of their rows in the items table."""
    if run.groups:
        return named.snapshot_items(work, run)
    systems, api = work.systems, work.systems.syntage
    upstream.ITEMS.require(systems)
    runs, acknowledged = published_runs(systems, layer.report), set(layer.gaps(systems).acknowledged_groups())
    with _never_retried():
        with api.session(most_requests=rotation.max_requests):
            paths = directory.entity_paths(api)
            rfcs = set(rotation.rfcs or paths)
            queue = longest_unchecked_first(rfcs - acknowledged, runs)
            share = choose_share(api, queue, paths, rotation.max_requests)
        share.acknowledged = sorted(rfcs & acknowledged)
        _require_some(share)
        _store(work, _CHOSEN, share)
        return named.snapshot_items(work.given(groups=list(share.covered)), run)


def _require_some(share: Share) -> None:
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
    def pages(self, taxpayers: Sequence[Taxpayer], progress: Progress = ignore_progress) -> Iterator[pa.RecordBatch]:
        """The RFC that has waited longest may use every request, so that each run moves the rotation on."""
        yield from super().pages(taxpayers[:1], progress)
        yield from super().pages(taxpayers[1:], progress)


def _list(work: WorkArea, run: Run) -> int:
    """Retries, and listings that have to start again, may use up the requests. The RFCs that are cut short wait."""
    if run.groups:
        return named.snapshot_syntage(work, run)
    api, share = work.systems.syntage, _stored(work, _CHOSEN)
    taxpayers = [Taxpayer(rfc, paths) for rfc, paths in share.covered.items()]
    steps.store_rfcs(work, share.covered, steps.warehouse_counts(work), share.covered)
    with _never_retried():
        with api.session(most_requests=share.max_requests - share.requests):
            rows = steps.store_sweep(work, _FirstAlone(api, window=None), taxpayers)
        share.requests += api.requests_sent
        if cut_short := [taxpayer.rfc for taxpayer in taxpayers[1:] if taxpayer.error == OUT_OF_REQUESTS]:
            share.covered = {rfc: paths for rfc, paths in share.covered.items() if rfc not in cut_short}
            share.waiting = cut_short + share.waiting
            work.load_rows(SWEPT, [row for row in work.read(SWEPT.name) if row["rfc"] in share.covered])
        _store(work, _LISTED, share)
    return rows


def _find(work: WorkArea, run: Run) -> list[Row]:
    return named.find(work.given(groups=run.groups or list(_stored(work, _LISTED).covered)), run)


def _complete_summary(work: WorkArea, summary: Row, detail: list[Row]) -> Row:
    completed = steps.count_not_compared(work, summary, detail)
    if summary["rfc_filtro"]:
        return completed
    share = _stored(work, _LISTED)
    return completed | {
        "rfc_filtro": ",".join(sorted(share.covered)),
        "completo": doubt(detail, (), named=True) is None,
        "peticiones": share.requests,
        "rfcs_pendientes": len(share.waiting),
        "rfcs_en_espera": ",".join(sorted(share.waiting)) or None,
        "rfcs_demasiado_grandes": ",".join(sorted(share.too_large)) or None,
    }


@contextmanager
def _never_retried() -> Iterator[None]:
    """Dagster would run a step again after a transient fault, and so make its requests twice."""
    try:
        yield
    except SystemFault as fault:
        fault.transient = False
        raise


def _store(work: WorkArea, name: str, share: Share) -> None:
    work.load_rows(Schema(name, (Column("share", "STRING"),)), [{"share": share.model_dump_json()}])


def _stored(work: WorkArea, name: str) -> Share:
    return Share.model_validate_json(next(work.column(name, "share")))
