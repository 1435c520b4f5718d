"""The check that a comparison puts on its target's own asset, such as a dbt model, where that asset's owner looks.

It says what the comparison's own check on open gaps says. But any difference is an error here, since whoever has just
built the asset is not waiting for a load to catch up.
"""

from collections.abc import Sequence

import dagster as dg

from consistencia_assets.core.text import count_of, join_with_and
from consistencia_assets.defs.assets.keys import result_key, typed_key
from consistencia_assets.tracking.layers.layer import Layer


def specs(layer: Layer) -> list[dg.AssetCheckSpec]:
    """The check, or nothing if the target has no asset of another project."""
    if not (check := layer.check_on_the_target):
        return []
    stops = " A difference stops what is downstream." if check.is_blocking else ""
    description = f"It is a true copy of {check.source}, key by key.{stops}"
    name, asset = f"consistencia_{layer.name}", typed_key(check.asset)
    return [dg.AssetCheckSpec(name, asset=asset, description=description, blocking=check.is_blocking)]


def results(layer: Layer, own_results: Sequence[dg.AssetCheckResult], remark: str = "") -> list[dg.AssetCheckResult]:
    """The result of each of `specs`, from the results of the layer's own checks. `remark` follows a failure's text."""
    if not (check := layer.check_on_the_target):
        return []
    [spec], [own] = specs(layer), [one for one in own_results if one.check_name == layer.checks.gaps.name]
    count, description = own.metadata["count"].value, own.description
    if own.passed:
        caveat = " A row that changed within `settle` may differ, and is judged later." * check.has_settle_time
        description = f"Against {check.source}: {description}{caveat}"
    elif isinstance(count, int) and count:
        page = result_key(layer).to_user_string()
        description = (
            f"Against {check.source}, {count_of(count, 'finding is', 'findings are')} open.{remark} Next: correct this"
            f" asset and build"
            f" it again. The asset `{page}` has the whole result."
        )
    is_an_error = bool(count) or check.is_blocking
    return [
        dg.AssetCheckResult(
            asset_key=spec.asset_key,
            check_name=spec.name,
            passed=own.passed,
            severity=dg.AssetCheckSeverity.ERROR if is_an_error else dg.AssetCheckSeverity.WARN,
            description=description,
            metadata=own.metadata,
        )
    ]


def unstopped(layer: Layer, context: dg.AssetExecutionContext) -> str:
    """A sentence that names the assets which a blocking check cannot stop, since the target's own step builds them."""
    graph = context.job_def.asset_layer.asset_graph
    names = [
        child.to_user_string()
        for spec in specs(layer)
        if spec.blocking and graph.has(spec.asset_key) and (target := graph.get(spec.asset_key)).is_materializable
        for child in sorted(target.child_keys & target.assets_def.keys)
    ]
    return f" Built in the same step, and so not stopped: {join_with_and(names)}." if names else ""
