"""The assets that all layers share: the gaps, the attempts to repair them, and the quarantine.

The *gap step* refreshes two views of the ledgers: one of the persistent gaps, and one of every gap's history. It ends
the job of each daily invoice layer. After any other change, defs/state/refresh.py reports the two assets.

Among the counts of gaps, `aceptados` are acknowledged, `agotados` are out of attempts, `resueltos` were repaired, and
`vencidos` have expired.
"""

from collections.abc import Sequence
from typing import Any

import dagster as dg

from consistencia_assets.core.english import in_english
from consistencia_assets.defs.assets.keys import (
    HISTORY_KEY,
    PERSISTENT_KEY,
    findings_key,
    report_key,
    result_key,
)
from consistencia_assets.defs.assets.steps import AssetOptions, Assets, Events
from consistencia_assets.defs.assets.versions import UNCHANGING
from consistencia_assets.defs.checks import checks
from consistencia_assets.defs.checks.advice import across_layers
from consistencia_assets.defs.display.acknowledged import acknowledged_metadata
from consistencia_assets.defs.display.metadata import LABELS, Metadata, schema_metadata, table, table_schema
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.tracking.english_views import GAPS_VIEW
from consistencia_assets.tracking.gaps.counts import GapCounts
from consistencia_assets.tracking.gaps.schemas import HISTORY, PERSISTENT
from consistencia_assets.tracking.layers.acknowledged import Acknowledged, list_acknowledged
from consistencia_assets.tracking.layers.layer import Layer, require_a_run
from consistencia_assets.tracking.ledgers import ATTEMPTS, QUARANTINE, SIGHTINGS
from consistencia_assets.tracking.runs.record import total
from consistencia_assets.warehouse.interface import Row, Schema


def is_followed_by_the_gap_step(layer: Layer) -> bool:
    """Whether the layer's job ends with the gap step, as that of each daily invoice layer does.

    A layer that checks only named groups is often left out of a Dagster run. Dagster would then skip the gap step too,
    so the gap step does not follow such a layer.
    """
    return bool(layer.snapshots) and layer.covers_all_keys


def gap_assets(options: AssetOptions) -> Assets:
    """The views of gaps, which have a step, and the ledgers, which are external assets."""
    layers = options.project.layers
    assets: Assets = [_gap_step(options), _ledger_spec(SIGHTINGS, list(map(_losses_key, layers)), options)]
    if findings := [findings_key(layer) for layer in layers if layer.snapshots]:
        assets += [_ledger_spec(ATTEMPTS, [PERSISTENT_KEY], options), _ledger_spec(QUARANTINE, findings, options)]
    return assets


def upstream_of_views(layers: Sequence[Layer]) -> dict[dg.AssetKey, list[dg.AssetKey]]:
    """For the asset of each of the two views, the assets that it follows in the lineage."""
    # The step waits for the daily invoice layers. If there are none, it waits for the comparisons and feeds, so that a
    # first run of everything has gaps for it to read. Other layers lead to it only through the ledger of sightings.
    daily = [layer for layer in layers if is_followed_by_the_gap_step(layer)]
    awaited = daily or [layer for layer in layers if layer.covers_all_keys]
    return {PERSISTENT_KEY: [*map(_losses_key, awaited), report_key(SIGHTINGS)], HISTORY_KEY: [PERSISTENT_KEY]}


def _gap_step(options: AssetOptions) -> dg.AssetsDefinition:
    """The step that refreshes the views of persistent and of past gaps, and checks that no gap is persistent."""
    layers = options.project.layers
    daily = [layer for layer in layers if is_followed_by_the_gap_step(layer)]
    upstream = upstream_of_views(layers)
    limits = [layer.schedule.stale_after for layer in daily if layer.schedule]
    persistent = _ledger_spec(
        PERSISTENT,
        upstream[PERSISTENT_KEY],
        options,
        freshness_policy=dg.FreshnessPolicy.time_window(min(limits)) if limits else None,
    )
    check = dg.AssetCheckSpec(
        checks.PERSISTENCE, asset=PERSISTENT_KEY, description="No open gap, of any layer, is persistent."
    )

    @dg.multi_asset(
        specs=[persistent, _ledger_spec(HISTORY, upstream[HISTORY_KEY], options)],
        check_specs=[check],
        name="consistencia_gaps",
        **options.step_options(None, options.partitions if daily else None),
    )
    @guarded
    def gaps(context: dg.AssetExecutionContext, consistencia: dg.ResourceParam[Session]) -> Events:
        with consistencia.step(context):
            consistencia.note_a_change()
            if not consistencia.views_are_fresh:
                require_a_run(consistencia.systems, consistencia.project.layers)
                consistencia.refresh_views()
            counts = consistencia.gap_counts()
            acknowledged = list_acknowledged(consistencia.systems, layers)
            persistence = persistence_result(counts, consistencia)
        for key, metadata in metadata_by_view(counts, acknowledged, consistencia).items():
            yield dg.MaterializeResult(asset_key=key, metadata=metadata, data_version=UNCHANGING)
        yield persistence

    return gaps


def _ledger_spec(schema: Schema, deps: Sequence[dg.AssetKey], options: AssetOptions, **more: Any) -> dg.AssetSpec:
    """The asset of a table or a view that all layers share. `more` goes to `dg.AssetSpec`."""
    description, metadata = schema.description, schema_metadata(schema)
    # The stored columns are Spanish, and many are only for invoices. Other users are shown the English view's.
    if not options.project.invoice_layers:
        view = f"{options.settings.report_dataset}.{GAPS_VIEW.name}"
        description += f" To query the gaps, use the view `{view}`."
        metadata = {f"columns of {GAPS_VIEW.name}": table_schema(GAPS_VIEW)}
    return dg.AssetSpec(
        report_key(schema),
        deps=deps,
        description=description,
        metadata=metadata,
        group_name="gaps",
        kinds={options.warehouse},
        **more,
    )


def _losses_key(layer: Layer) -> dg.AssetKey:
    """The asset that the layer's gaps come from: its table of missing records if it has one, or else its result."""
    missing = layer.report.own_tables.get("missing")
    return report_key(missing) if missing else result_key(layer)


def metadata_by_view(
    counts: GapCounts, acknowledged: Sequence[Acknowledged], consistencia: Session
) -> dict[dg.AssetKey, Metadata]:
    """What the two views' assets show: counts of gaps, tables by RFC and by layer, and acknowledgements."""
    by_layer, layers, timezone = counts.by_layer(), consistencia.project.layers, consistencia.settings.timezone

    def worded(row: Row) -> Row:
        """The users of the invoice layers know the counts by their Spanish names, and other users do not."""
        return row if consistencia.project.invoice_layers else in_english(row)

    def totals(*names: str) -> Row:
        return worded({name: total(by_layer, name) for name in names})

    still_open = totals("abiertos", "persistentes", "en_reproceso", "agotados", "aceptados")
    # The table below this count also lists acknowledged files, which are not gaps.
    still_open = {"acknowledged_gaps" if name == "acknowledged" else name: count for name, count in still_open.items()}
    labelled = [worded({name: row[name] for name in row if name == "layer" or name in LABELS}) for row in by_layer]
    return {
        PERSISTENT_KEY: {
            **still_open,
            **table("worst_rfcs", _open_by_named_group(counts, layers), timezone),
            **acknowledged_metadata(acknowledged, consistencia.setup.prefix),
        },
        HISTORY_KEY: {**totals("abiertos", "resueltos", "vencidos"), **table("by_layer", labelled, timezone)},
    }


def persistence_result(counts: GapCounts, consistencia: Session) -> dg.AssetCheckResult:
    """The result of the check that no layer has a persistent gap."""
    layers, prefix = consistencia.project.layers, consistencia.setup.prefix
    persistent = {row["layer"]: row["persistentes"] for row in counts.by_layer()}
    advice = across_layers(persistent, "persistent", is_urgent=True, prefix=prefix)
    worst = [row for row in _open_by_named_group(counts, layers) if row["persistentes"] or row["agotados"]]
    with_gaps = [layer for layer in layers if persistent.get(layer.name)]
    shown = checks.gaps_metadata(consistencia.systems, counts, with_gaps, "persistent") if with_gaps else None
    return checks.result(checks.PERSISTENCE, sum(persistent.values()), advice, worst, shown=shown)


def _open_by_named_group(counts: GapCounts, layers: Sequence[Layer]) -> list[Row]:
    """The counts of open gaps by RFC. A comparison's groups are left out, since no value from data reaches Dagster."""
    may_be_named = {layer.name for layer in layers if layer.public_group_noun}
    return [row for row in counts.open_by_group() if row["layer"] in may_be_named]
