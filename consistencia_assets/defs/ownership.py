"""Which runs of a Dagster instance are ours. It may hold other projects', which we never read or delete."""

from typing import Any

import dagster as dg

# `own` on a run of one of our jobs, or of our steps alone. `shared` where other steps ran beside ours.
_RUN_TAG = "consistencia/run"
OWN_RUN = {_RUN_TAG: "own"}
# On each of our steps: its layer, or "" if it has none.
STEP_TAG = "consistencia/layer"
# In another project's definitions, before each of our names that it may have too.
GUEST_PREFIX = "consistencia_"

Context = dg.AssetExecutionContext | dg.OpExecutionContext


def claim(context: Context) -> None:
    """A run from the lineage or of a backfill belongs to no job of ours, so its steps tag it."""
    if _RUN_TAG not in context.run.tags:
        alone = all(STEP_TAG in step.tags for step in context.job_def.top_level_node_defs)
        context.instance.add_run_tags(context.run.run_id, {_RUN_TAG: "own" if alone else "shared"})


def layers_in_run(context: Context) -> list[str]:
    return sorted({step.tags.get(STEP_TAG, "") for step in context.job_def.top_level_node_defs} - {""})


def own_runs(instance: dg.DagsterInstance, *, shared_too: bool = False, **filters: Any) -> list[dg.RunRecord]:
    """Latest first."""
    kinds = ["own", "shared"] if shared_too else ["own"]
    return list(instance.get_run_records(dg.RunsFilter(tags={_RUN_TAG: kinds}, **filters)))
