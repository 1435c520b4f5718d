"""`consistencia investigate`."""

from dataclasses import replace
from pathlib import Path

import pyarrow as pa

from consistencia_assets.cli.printing import print_table, say
from consistencia_assets.cli.watching import configured, watched_systems
from consistencia_assets.compare.declared import DeclaredLayer
from consistencia_assets.compare.investigate import GAP_VALUES, gather_gaps
from consistencia_assets.compare.layer import require_a_run
from consistencia_assets.connectors.systems import Systems
from consistencia_assets.core.errors import BadRequest
from consistencia_assets.invoices.keys import typed_rfcs
from consistencia_assets.invoices.repair.investigate import Investigation, investigate
from consistencia_assets.project.project import Project
from consistencia_assets.store.export import export, require_exportable
from consistencia_assets.store.work import scratch_work

_SHOWN = 20
_BARS = 92


def investigate_command(rfcs: list[str], from_last_run: bool, layer: str | None, out: Path | None) -> None:
    settings, project = configured()
    layers = project.layers if layer is None else [project.named(layer)]
    if out:
        require_exportable(out)
    comparisons = [one for one in layers if isinstance(one, DeclaredLayer)]
    with watched_systems(settings, project) as systems:
        if len(comparisons) == len(layers):
            if rfcs:
                raise BadRequest("RFCs are for the invoice layers, and only comparisons are asked for.")
            require_a_run(systems, layers)
            _investigate_comparisons(systems, comparisons, from_last_run, out)
            return
        found = investigate(systems, layers, typed_rfcs(rfcs), from_last_run=from_last_run)
        is_declared = found.gaps["layer"].isin([one.name for one in comparisons])
        if found.gaps.empty:
            say("The last run saw nothing missing here." if from_last_run else "No gap is open here.", "bold")
        elif not is_declared.all():
            _print(replace(found, gaps=found.gaps[~is_declared]), project)
        if is_declared.any():
            _investigate_comparisons(systems, comparisons, from_last_run, None)
    if out:
        rows = pa.Table.from_pandas(found.gaps, preserve_index=False)
        export(out, "faltantes", rows.schema, rows.to_batches())
        say(f"Wrote {len(found.gaps):,} row(s) to {out}.")


def _investigate_comparisons(
    systems: Systems, layers: list[DeclaredLayer], from_last_run: bool, out: Path | None
) -> None:
    with scratch_work(systems) as work:
        rows = gather_gaps(work, layers, from_last_run=from_last_run)
        if not rows:
            say("The last run saw no gap here." if from_last_run else "No gap is open here.", "bold")
        print_table("Gaps", work.rows("compare/gaps_by_kind.sql"), _SHOWN)
        print_table("The oldest", work.rows("compare/oldest_gaps.sql"), _SHOWN)
        if out:
            export(out, "gaps", GAP_VALUES.arrow, work.batches(GAP_VALUES.name))
            say(f"Wrote {rows:,} row(s) to {out}.")
    if rows:
        say()
        say("--out FILE.csv has them all. Next: mend the copy, then consistencia verify")


def _print(found: Investigation, project: Project) -> None:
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
    layers = [project.named(name) for name in sorted({row["layer"] for row in by_rfc})]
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
