"""The asset `health`, which tells at a glance whether anything needs a person.

A *source* here is an outside system or a connection. A source or a feed is *degraded* once it has failed DEGRADED_AT
runs in a row. A *doubt* is a sentence on why the counts cannot be trusted now, and a layer with none is *certified*.
*Urgent* here means that a person should act now, as for a persistent gap or a mass loss in any layer.
"""

import dagster as dg

from consistencia_assets.defs.assets.gap_assets import OPEN_CHECK, open_gaps_result
from consistencia_assets.defs.assets.keys import PERSISTENT_KEY, health_key, result_key, watermark_key
from consistencia_assets.defs.assets.steps import AssetOptions, Events
from consistencia_assets.defs.checks import checks
from consistencia_assets.defs.display.health_rows import layer_rows, system_rows
from consistencia_assets.defs.display.metadata import table
from consistencia_assets.defs.display.wording import for_the_ui
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.defs.runs.ownership import STEP_TAG
from consistencia_assets.tracking.health import Health, read_health
from consistencia_assets.tracking.runs.sources import DEGRADED_AT, with_shown_names

_CHECKS = {
    OPEN_CHECK: "No gap is open, unless acknowledged. It only warns, until one is persistent or of a mass loss.",
    "every_layer_certified": "No layer is stale or incomplete, and no layer's latest run or load has failed.",
    "no_degraded_source": f"No system or feed has failed {DEGRADED_AT} runs in a row.",
}


def health_asset(options: AssetOptions) -> dg.AssetsDefinition:
    """Builds the asset, downstream of the gaps and of every layer's watermark."""
    project, key = options.project, health_key(options.prefix)
    # A feed has no watermark, because its result's own freshness says as much.
    watermarks = [
        watermark_key(layer) if layer.has_watermark else result_key(layer)
        for layer in project.layers
        if layer.covers_all_keys
    ]

    @dg.asset(
        key=key,
        deps=[PERSISTENT_KEY, *watermarks],
        check_specs=[dg.AssetCheckSpec(name, asset=key, description=text) for name, text in _CHECKS.items()],
        group_name="monitoring",
        op_tags={STEP_TAG: ""},
    )
    @guarded
    def health(context: dg.AssetExecutionContext, consistencia: dg.ResourceParam[Session]) -> Events:
        """Start here. It is red when something is urgent, and its checks say which layer, and what to do."""
        with consistencia.step(context):
            found = read_health(consistencia.systems, project.layers)
        results = _results(found, options.prefix)
        yield dg.MaterializeResult(
            metadata={
                "1. Result": " ".join(str(check.description) for check in results if not check.passed)
                or "All is well.",
                **table("2. Layers", layer_rows(found.layers), project.timezone, len(found.layers)),
                **table("3. Sources", system_rows(found.sources), project.timezone, len(found.sources)),
                "stale_layers": sum(layer.row()["stale"] for layer in found.layers),
                "open_gaps": sum(layer.open_gaps for layer in found.layers),
                "degraded_sources": sum(source.degraded for source in found.sources.values()),
            }
        )
        yield from results

    return health


def _results(found: Health, prefix: str) -> list[dg.AssetCheckResult]:
    """The result of each of _CHECKS. `prefix` goes before the names of the jobs that a result says to launch."""
    still_open = {
        layer_health.layer.name: layer_health.open_gaps - layer_health.acknowledged_gaps
        for layer_health in found.layers
    }
    in_doubt = [f"`{prefix}{layer_health.layer.name}`" for layer_health in found.layers if layer_health.doubt]
    certified = "Every layer that has run is certified."
    if found.doubt:
        certified = f"{for_the_ui(found.doubt, prefix)} Urgent: a loss would not be seen."
        if in_doubt:
            certified += f" Next: launch the job {', '.join(in_doubt)}, and see that its schedule is on."
    degraded: list[str] = [name for name, source in with_shown_names(found.sources).items() if source.degraded]
    # A feed, which is a layer that writes its own copy, can be degraded too.
    degraded += [
        layer_health.layer.name
        for layer_health in found.layers
        if layer_health.degraded and layer_health.layer.writes_its_copy
    ]
    degraded_text = "Nothing is degraded."
    if degraded:
        degraded_text = (
            f"{', '.join(degraded)} failed {DEGRADED_AT} or more runs in a row. Urgent: what needs it is not being"
            " checked. Next: `consistencia doctor` names the cause."
        )
    return [
        open_gaps_result(
            still_open,
            sum(layer_health.persistent_gaps + layer_health.mass_loss for layer_health in found.layers),
            prefix,
        ),
        checks.result("every_layer_certified", len(in_doubt), certified, passed=not found.doubt),
        checks.result("no_degraded_source", len(degraded), degraded_text),
    ]
