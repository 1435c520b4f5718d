"""`consistencia investigate`."""

from dataclasses import replace
from datetime import UTC
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.cli.feeds import print_failing_checks
from consistencia_assets.cli.incident import print_histogram, print_report
from consistencia_assets.cli.printing import print_table, say
from consistencia_assets.cli.watching import configured, watched_systems
from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.times import MEXICO_CITY, parse_end, parse_time, show
from consistencia_assets.invoices.incident.anomalies import anomalies
from consistencia_assets.invoices.incident.investigate import Investigation, investigate
from consistencia_assets.invoices.incident.page import as_page
from consistencia_assets.invoices.incident.story import tell
from consistencia_assets.invoices.incident.wording import Language, Wording
from consistencia_assets.invoices.incident.workbook import as_workbook
from consistencia_assets.invoices.keys import typed_rfcs
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.project.project import Project
from consistencia_assets.store.work import scratch_work
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.declared import DeclaredLayer
from consistencia_assets.tracking.layers.investigate import GAP_VALUES, gather_gaps
from consistencia_assets.tracking.layers.layer import require_a_run
from consistencia_assets.tracking.layers.life_cycle import current_findings
from consistencia_assets.warehouse.export import export, replacing, require_exportable

_SHOWN = 20
_OTHER_KINDS = {"diferente": "with a wrong value", "duplicado": "duplicated"}


def investigate_command(
    typed: list[str],
    from_last_run: bool,
    layer: str | None,
    out: Path | None,
    start: str | None,
    end: str | None,
    language: Language,
    anomalous: bool,
) -> None:
    settings, project = configured()
    layers = project.layers if layer is None else [project.named(layer)]
    since, rfcs = None if start is None else parse_time(start), typed_rfcs(typed)
    if from_last_run + anomalous + (since is not None) > 1:
        raise BadRequest("Give only one of --from-last-run, --since and --anomalies.")
    if since and since > settings.now():
        raise BadRequest(f"--since is {show(since)}, which is in the future.")
    until = None if end is None else parse_end(end)
    if not since and (until or language != "en"):
        raise BadRequest("--until and --lang are for the report of an incident. Give its start with --since.")
    if since and until and until <= since:
        raise BadRequest(f"--until ({show(until)}) must be after --since ({show(since)}).")
    if out:
        require_exportable(out, *[".html"] * (not anomalous))
    suffix = out.suffix.lower() if out else None
    # Without --since a workbook is an export, and the times of every export are in UTC.
    words = Wording(language, UTC if suffix == ".xlsx" and not since else MEXICO_CITY)
    comparisons = [one for one in layers if isinstance(one, DeclaredLayer)]
    if len(comparisons) == len(layers) and (rfcs or anomalous):
        raise BadRequest("RFCs and --anomalies are for the invoice layers, and only comparisons are asked for.")
    with watched_systems(settings, project) as systems:
        if anomalous:
            _list_anomalies(anomalies(systems, [one for one in layers if isinstance(one, InvoiceLayer)], rfcs), out)
            return
        if len(comparisons) == len(layers) and not (since or suffix == ".html"):
            # A feed that was only loaded has checks, and no run.
            print_failing_checks(systems, layers)
            require_a_run(systems, layers)
            _investigate_comparisons(systems, comparisons, from_last_run, out)
            return
        found = investigate(systems, layers, rfcs, from_last_run=from_last_run, since=since, until=until)
        story = tell(systems, layers, found) if since or suffix in (".html", ".xlsx") else None
        is_declared = found.gaps["layer"].isin([one.name for one in comparisons])
        if since and story:
            print_report(story, words)
        elif found.gaps.empty:
            say("The last run saw nothing missing here." if from_last_run else "No gap is open here.", "bold")
        elif not is_declared.all():
            _print(replace(found, gaps=found.gaps[~is_declared]), project)
        if is_declared.any() and not since:
            _investigate_comparisons(systems, comparisons, from_last_run, None)
        if not since:
            print_failing_checks(systems, layers)
    if out and story and suffix != ".csv":
        with replacing(out) as draft:
            if suffix == ".html":
                draft.write_text(as_page(story, words), encoding="utf-8")
            else:
                as_workbook(draft, found, story, words)
        say(words.say("written to", path=out))
    elif out:
        rows = pa.Table.from_pandas(found.gaps, preserve_index=False)
        export(out, "faltantes", rows.schema, rows.to_batches())
        say(words.say("rows written", count=len(found.gaps), path=out))


def _list_anomalies(found: pa.Table, out: Path | None) -> None:
    say(f"{found.num_rows:,} anomalies in the latest current runs.", "bold")
    kinds = found.group_by(["layer", "tipo"], use_threads=False).aggregate([([], "count_all")])
    print_table("By kind", kinds.rename_columns({"count_all": "records"}).to_pylist())
    for kind in kinds.to_pylist():
        some = found.filter((pc.field("layer") == kind["layer"]) & (pc.field("tipo") == kind["tipo"]))
        print_table(f"{kind['layer']}: {kind['tipo']}", some.select(["rfc", "uuid", "id"])[:_SHOWN].to_pylist(), _SHOWN)
    if out:
        export(out, "anomalies", found.schema, found.to_batches())
        say(f"Wrote {found.num_rows:,} row(s) to {out}.")
    elif found.num_rows:
        say()
        say("--out FILE.csv has them all. `consistencia where UUID` shows one in each index.")


def _investigate_comparisons(
    systems: Systems, layers: list[DeclaredLayer], from_last_run: bool, out: Path | None
) -> None:
    with scratch_work(systems) as work:
        rows = gather_gaps(work, layers, from_last_run=from_last_run)
        if not rows:
            say("The last run saw no gap here." if from_last_run else "No gap is open here.", "bold")
        print_table("Gaps", work.rows("tracking/layers/gaps_by_kind.sql"), _SHOWN)
        print_table("The oldest", work.rows("tracking/layers/oldest_gaps.sql"), _SHOWN)
        for layer in layers:
            if current_findings(layer, systems, None) == "failed":
                say(f"The last run of {layer.name} failed, so newer faults are not known. `status` says why.", "yellow")
            if run := layer.latest_run(systems, current=True):
                counts = layer.stored_findings(systems, run).counts
                say(f"The run of {layer.name} at {show(run['run_at'])} looked for differences {counts.extent}.")
                for sentence in counts.coverage.sentences() if counts.coverage else ():
                    say(sentence)
        if out:
            export(out, "gaps", GAP_VALUES.arrow, work.batches(GAP_VALUES.name))
            say(f"Wrote {rows:,} row(s) to {out}.")
    if rows:
        say()
        say("--out FILE.csv has them all. Next: mend the copy, then consistencia verify. A feed's own run mends it.")


def _print(found: Investigation, project: Project) -> None:
    gaps, by_rfc = found.gaps, found.by_rfc()
    sizes = gaps["tipo"].value_counts()
    others = [f"{sizes[kind]:,} {what}" for kind, what in _OTHER_KINDS.items() if kind in sizes]
    kinds = Wording().listed([f"{sizes.get('faltante', 0):,} missing", *others])
    say(f"{kinds}, of {gaps['rfc'].nunique():,} RFC(s).", "bold")
    print_table("By RFC", by_rfc)
    print_table("RFCs with no document at all", found.empty_rfcs)
    print_histogram("By day of issue (Mexico City)", found.by_day_of_issue(), Wording())
    if by_hour := found.by_hour_of_writing():
        print_histogram("By hour of writing (Mexico City)", by_hour, Wording())
        say("Written over many hours: an outage. In one hour: a lost batch. In the last hours: a load in progress.")

    shown = [
        "layer",
        "tipo",
        "rfc",
        "uuid",
        "id_en_syntage",
        "issuedat",
        "load_dts",
        "diagnostico",
        "estado",
        "dias_de_logs",
    ]
    first = pa.Table.from_pandas(gaps[shown].head(_SHOWN), preserve_index=False).to_pylist()
    print_table("Gaps", first, _SHOWN)
    if len(gaps) > _SHOWN:
        say(f"and {len(gaps) - _SHOWN:,} more: --out FILE.csv has them all")
    print_table("Wrong values", found.wrong_values[:_SHOWN].to_pylist(), _SHOWN)
    say()
    layers = [project.named(name) for name in sorted({row["layer"] for row in by_rfc})]
    lost_by_pipeline = gaps["layer"].isin([layer.name for layer in layers if layer.repair])
    if len(days := gaps["dias_de_logs"][lost_by_pipeline].dropna()):
        left = f"Days left: {days.min()} to {days.max()}." if days.max() else "They no longer cover these."
        say(f"Search the pipeline's logs, which last 30 days, for id_en_syntage. {left}")
    for layer in layers:
        say(f"Next, for {layer.name}: {layer.no_repair_because or f'consistencia reprocess --layer {layer.name}'}")
