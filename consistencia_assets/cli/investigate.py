"""`consistencia investigate`."""

from pathlib import Path

import pyarrow as pa

from consistencia_assets.cli.printing import print_table, say
from consistencia_assets.cli.watching import watched_systems
from consistencia_assets.core.keys import typed_rfcs
from consistencia_assets.core.settings import Settings, load
from consistencia_assets.layers.catalogue import LAYERS, layer_named
from consistencia_assets.repair.investigate import Investigation, investigate
from consistencia_assets.store.export import export, require_exportable

_SHOWN = 20
_BARS = 92


def investigate_command(rfcs: list[str], from_last_run: bool, layer: str | None, out: Path | None) -> None:
    layers = LAYERS if layer is None else [layer_named(layer)]
    if out:
        require_exportable(out)
    with watched_systems(load(Settings)) as systems:
        found = investigate(systems, layers, typed_rfcs(rfcs), from_last_run=from_last_run)
    if found.gaps.empty:
        say("The last run saw nothing missing here." if from_last_run else "No gap is open here.", "bold")
    else:
        _print(found)
    if out:
        rows = pa.Table.from_pandas(found.gaps, preserve_index=False)
        export(out, "faltantes", rows.schema, rows.to_batches())
        say(f"Wrote {len(found.gaps):,} row(s) to {out}.")


def _print(found: Investigation) -> None:
    gaps, by_rfc = found.gaps, found.by_rfc()
    say(f"{len(gaps):,} missing, of {gaps['rfc'].nunique():,} RFC(s).", "bold")
    print_table("By RFC", by_rfc)
    print_table("RFCs with no document at all", found.empty_rfcs)
    _print_histogram("By day of issue (Mexico City)", found.by_day_of_issue())
    _print_histogram("By hour of writing (Mexico City)", found.by_hour_of_writing())
    say("Written over many hours: an outage. In one hour: a lost batch. In the last hours: a load in progress.")

    shown = ["layer", "rfc", "uuid", "id_en_syntage", "issuedat", "load_dts", "diagnostico", "estado", "dias_de_logs"]
    first = pa.Table.from_pandas(gaps[shown].head(_SHOWN), preserve_index=False).to_pylist()
    print_table("Missing", first, _SHOWN)
    if len(gaps) > _SHOWN:
        say(f"and {len(gaps) - _SHOWN:,} more: --out FILE.csv has them all")
    say()
    layers = [layer_named(name) for name in sorted({row["layer"] for row in by_rfc})]
    lost_by_pipeline = gaps["layer"].isin([layer.name for layer in layers if not layer.no_repair_because])
    if len(days := gaps["dias_de_logs"][lost_by_pipeline].dropna()):
        left = f"Days left: {days.min()} to {days.max()}." if days.max() else "They no longer cover these."
        say(f"Search the pipeline's logs, which last 30 days, for id_en_syntage. {left}")
    for layer in layers:
        say(f"Next, for {layer.name}: {layer.no_repair_because or f'consistencia reprocess --layer {layer.name}'}")


def _print_histogram(title: str, sizes: dict[str, int]) -> None:
    most = max(sizes.values(), default=1)
    # In order of time, leaving out the smallest if there are too many.
    kept = sorted(sorted(sizes, key=lambda label: -sizes[label])[:_BARS])
    rows = [{"from": label, "missing": sizes[label], "": "#" * -(-40 * sizes[label] // most)} for label in kept]
    print_table(title, rows, _BARS)
    if len(sizes) > _BARS:
        say(f"and {len(sizes) - _BARS:,} smaller ones")
