"""Dagster's freshness counts any materialization, a backfill too. So only a complete current run has a watermark."""

import dagster as dg

from consistencia_assets.defs.display.metadata import Metadata
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.systems.notifications import ping_heartbeat
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.life_cycle import Outcome


def watermark(layer: Layer, key: dg.AssetKey, after: dg.AssetKey) -> dg.AssetSpec:
    """Publishing reports it. As an output of that step, Dagster would fail each backfill for skipping it."""
    return dg.AssetSpec(
        key,
        deps=[after],
        description="How far the layer is certified: an event per complete current run, and none for a backfill.",
        freshness_policy=dg.FreshnessPolicy.time_window(layer.schedule.stale_after) if layer.schedule else None,
        group_name=layer.name,
    )


def certify(
    context: dg.AssetExecutionContext, consistencia: Session, layer: Layer, key: dg.AssetKey, outcome: Outcome
) -> None:
    certified: Metadata = {
        "window_end": dg.MetadataValue.timestamp(outcome.summary["window_end"] or outcome.run.run_at)
    }
    context.log_event(dg.AssetMaterialization(key, metadata={**certified, "open_gaps": outcome.open_gaps}))
    ping(context, consistencia, layer)


def ping(context: dg.AssetExecutionContext, consistencia: Session, layer: Layer) -> None:
    if not ping_heartbeat(consistencia.settings, layer.name):
        context.log.warning("HEARTBEAT_URL did not take the ping.")
