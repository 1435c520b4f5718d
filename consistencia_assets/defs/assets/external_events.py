"""Tells Dagster of the external assets that a run has read or written.

Dagster's lineage shows an amber warning for an asset that was never materialized, even if nothing is wrong with it.
"""

import dagster as dg

from consistencia_assets.defs.assets.keys import report_key
from consistencia_assets.defs.assets.side_assets import own_side_keys
from consistencia_assets.defs.assets.upstream import upstream_specs
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.report import COMPARISON_DIFFERENCES, COMPARISON_RUNS
from consistencia_assets.tracking.ledgers import ATTEMPTS, QUARANTINE, SIGHTINGS


def report_external_assets(layer: Layer, context: dg.AssetExecutionContext, consistencia: Session) -> None:
    """After a complete current run, reports an event for each of the layer's sides, and for the tables it shares."""
    shared = [schema for schema in (COMPARISON_RUNS, COMPARISON_DIFFERENCES) if schema in layer.report.tables.values()]
    events = {report_key(schema): f"Up to date with {layer.name}." for schema in (SIGHTINGS, *shared)}
    # There is a prefix only inside another project. There, a side may be that project's asset, and an event would
    # start whatever follows it.
    if not consistencia.setup.prefix:
        upstream = [spec.key for spec in upstream_specs(consistencia.settings, layer.reads).values()]
        sides = [*upstream, *own_side_keys(layer, consistencia.project)]
        events |= dict.fromkeys(sides, f"Read by {layer.name}, which does not write to it.")
    if layer.snapshots:
        # These two assets exist only with an invoice layer, the only kind that has snapshots. They get events when they
        # gain rows, which may never happen, so each gets a first event here.
        keys = [report_key(ATTEMPTS), report_key(QUARANTINE)]
        latest = context.instance.get_latest_materialization_events(keys)
        events |= {key: "The table is ready." for key in keys if not latest.get(key)}
    for key, description in events.items():
        context.log_event(dg.AssetMaterialization(key, description))
