"""The health asset, and housekeeping."""

from datetime import UTC, datetime, timedelta
from typing import Any

import dagster as dg

from consistencia_assets.defs.display import table
from consistencia_assets.defs.failures import failing_clearly
from consistencia_assets.defs.gap_assets import PERSISTENT_KEY
from consistencia_assets.defs.ownership import STEP_TAG, own_runs
from consistencia_assets.defs.session import Session
from consistencia_assets.defs.steps import AssetOptions, comparison_key, layer_key
from consistencia_assets.monitoring.health import read_health

RUN_HISTORY = timedelta(days=90)


def health_asset(options: AssetOptions) -> dg.AssetsDefinition:
    project = options.project
    watermarks = [layer_key(layer, "watermark") for layer in project.invoice_layers if layer.schedule]
    watermarks += [comparison_key(layer, "watermark") for layer in project.comparisons]

    @dg.asset(
        name=f"{options.prefix}health",
        deps=[PERSISTENT_KEY, *watermarks],
        group_name="monitoring",
        op_tags={STEP_TAG: ""},
    )
    def health(context: dg.AssetExecutionContext, consistencia: dg.ResourceParam[Session]) -> dg.MaterializeResult[Any]:
        """What `consistencia status` says: a row per layer that has run, and a row per source."""
        with failing_clearly(context, consistencia.settings):
            found = read_health(consistencia.systems, project.layers)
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

    return health


@dg.op
def drop_expired_work_and_runs(context: dg.OpExecutionContext, consistencia: dg.ResourceParam[Session]) -> None:
    with failing_clearly(context, consistencia.settings):
        work = consistencia.systems.warehouse.drop_expired_work()
    runs = forget_runs(context.instance, datetime.now(UTC) - RUN_HISTORY)
    context.add_output_metadata({"work_dropped": work, "runs_forgotten": runs})


@dg.graph(
    name="consistencia_upkeep", description="Drops our expired work files and our old runs. No report, and no ledger."
)
def housekeeping() -> None:
    drop_expired_work_and_runs()


def forget_runs(instance: dg.DagsterInstance, before: datetime) -> int:
    old = [record.dagster_run.run_id for record in own_runs(instance, updated_before=before)]
    for run_id in old:
        instance.compute_log_manager.delete_logs(prefix=[run_id])
        instance.delete_run(run_id)
    return len(old)
