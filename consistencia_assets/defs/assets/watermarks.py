"""A layer's watermark: the asset that says up to when the layer is *certified*, which means completely compared.

It is a separate asset because Dagster's freshness counts any materialization, a backfill's too. Only a complete current
run materializes the watermark.
"""

import dagster as dg

from consistencia_assets.defs.assets.external_events import report_external_assets
from consistencia_assets.defs.assets.keys import result_key, watermark_key
from consistencia_assets.defs.display.metadata import Metadata
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.systems.notifications import ping_heartbeat
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.results import Outcome


def watermark_spec(layer: Layer) -> dg.AssetSpec:
    """The watermark's asset, downstream of the layer's result.

    It is external, and `certify` reports it. As an output of the publishing step, it would make Dagster fail each
    backfill for skipping it.
    """
    return dg.AssetSpec(
        watermark_key(layer),
        deps=[result_key(layer)],
        description="How far the layer is certified: an event per complete current run, and none for a backfill.",
        freshness_policy=freshness_policy(layer),
        group_name=layer.name,
    )


def freshness_policy(layer: Layer) -> dg.FreshnessPolicy | None:
    """The policy by which an asset goes stale when the layer misses its schedule, or None if it has no schedule."""
    return dg.FreshnessPolicy.time_window(layer.schedule.stale_after) if layer.schedule else None


def certify(layer: Layer, context: dg.AssetExecutionContext, consistencia: Session, outcome: Outcome) -> None:
    """If the run is current and complete, reports its sides and its watermark, and pings HEARTBEAT_URL.

    A dry run does none of that. A ping that fails only logs a warning.
    """
    if not (outcome.run.represents_the_present and outcome.summary["completo"]):
        return
    report_external_assets(layer, context, consistencia)
    if layer.has_watermark:
        # A comparison without a window has no `window_end`. It covers every row up to the time of its run.
        certified_until = dg.MetadataValue.timestamp(outcome.summary["window_end"] or outcome.run.run_at)
        metadata: Metadata = {"window_end": certified_until, "open_gaps": outcome.open_gaps}
        context.log_event(dg.AssetMaterialization(watermark_key(layer), metadata=metadata))
    # No monitor expects to hear from a layer that only checks the groups which someone names, on demand.
    is_monitored = layer.covers_all_keys or layer.schedule is not None
    if is_monitored and not ping_heartbeat(consistencia.settings, layer.name):
        context.log.warning("HEARTBEAT_URL did not take the ping.")
