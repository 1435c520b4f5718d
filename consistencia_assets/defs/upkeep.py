"""The health asset, and housekeeping."""

from datetime import UTC, datetime, timedelta
from typing import Any

import dagster as dg

from consistencia_assets.connectors.systems import Systems
from consistencia_assets.defs.display import table
from consistencia_assets.defs.failures import failing_clearly
from consistencia_assets.defs.gap_assets import PERSISTENT_KEY
from consistencia_assets.defs.ownership import OWN_RUN, STEP_TAG, own_runs
from consistencia_assets.defs.steps import layer_key
from consistencia_assets.layers.catalogue import LAYERS
from consistencia_assets.monitoring.health import read_health

RUN_HISTORY = timedelta(days=90)


@dg.asset(
    deps=[PERSISTENT_KEY, *(layer_key(layer, "watermark") for layer in LAYERS if layer.timing.daily_at)],
    group_name="monitoring",
    op_tags={STEP_TAG: ""},
)
def health(context: dg.AssetExecutionContext, systems: dg.ResourceParam[Systems]) -> dg.MaterializeResult[Any]:
    """What `consistencia status` says: a row per layer that has run, and a row per source."""
    with failing_clearly(context, systems.settings):
        found = read_health(systems)
    return dg.MaterializeResult(
        metadata={
            "stale_layers": sum(layer.stale for layer in found.layers),
            "open_gaps": sum(layer.open_gaps for layer in found.layers),
            "degraded_sources": sum(source.degraded for source in found.sources.values()),
            **({"could_not_tell": found.doubt} if found.doubt else {}),
            **table("layers", [layer.row() for layer in found.layers]),
            **table("sources", [{"source": name, **source.row()} for name, source in found.sources.items()]),
        }
    )


health_job = dg.define_asset_job("check_health", [health], description="Refreshes the health asset.", run_tags=OWN_RUN)


@dg.op
def clear_away(context: dg.OpExecutionContext, systems: dg.ResourceParam[Systems]) -> None:
    with failing_clearly(context, systems.settings):
        work = systems.warehouse.drop_expired_work()
    runs = forget_runs(context.instance, datetime.now(UTC) - RUN_HISTORY)
    context.add_output_metadata({"work_dropped": work, "runs_forgotten": runs})


@dg.job(run_tags=OWN_RUN, description="Drops our expired work files and our old runs. No report, and no ledger.")
def housekeeping() -> None:
    clear_away()


def forget_runs(instance: dg.DagsterInstance, before: datetime) -> int:
    old = [record.dagster_run.run_id for record in own_runs(instance, updated_before=before)]
    for run_id in old:
        instance.compute_log_manager.delete_logs(prefix=[run_id])
        instance.delete_run(run_id)
    return len(old)
