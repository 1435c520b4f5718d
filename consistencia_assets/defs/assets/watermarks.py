"""A layer's watermark: the asset that says up to when the layer is certified.

It is an asset apart because Dagster's freshness counts any materialization, a backfill's too. Only a complete current
run materializes the watermark.
"""

import dagster as dg

from consistencia_assets.defs.display.metadata import Metadata
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.systems.notifications import ping_heartbeat
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.life_cycle import Outcome


def watermark(layer: Layer, key: dg.AssetKey, after: dg.AssetKey) -> dg.AssetSpec:
    """The watermark's asset, downstream of the asset `after`. It goes stale with the layer's schedule.

    It is external, and `certify` reports it. As an output of the publishing step, it would make Dagster fail each
    backfill for skipping it.
    """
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
    """Reports a materialization of the watermark `key` for this outcome, and pings the heartbeat."""
    certified: Metadata = {
        "window_end": dg.MetadataValue.timestamp(outcome.summary["window_end"] or outcome.run.run_at)
    }
    context.log_event(dg.AssetMaterialization(key, metadata={**certified, "open_gaps": outcome.open_gaps}))
    ping(context, consistencia, layer)


def ping(context: dg.AssetExecutionContext, consistencia: Session, layer: Layer) -> None:
    """Tells HEARTBEAT_URL, if it is set, that the layer has run. A ping that fails only logs a warning."""
    if not ping_heartbeat(consistencia.settings, layer.name):
        context.log.warning("HEARTBEAT_URL did not take the ping.")
