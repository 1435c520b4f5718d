"""The command `investigate`, which shows gaps, lists anomalies, or reports on an incident.

An *anomaly* is an invoice's record that is surplus, out of date, duplicated or misplaced. An *incident* is every gap
that was open at some time since --since, whether it has closed or not.
"""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.cli.feeds import count_mended, describe_failing_checks, describe_quarantined_files
from consistencia_assets.cli.one_screen import on_one_screen
from consistencia_assets.cli.printing import print_blocks, print_fitted, print_table, say
from consistencia_assets.cli.watching import load_configuration, watched_systems
from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.text import count_of
from consistencia_assets.core.times import parse_end, parse_time, show
from consistencia_assets.invoices.incident.anomalies import latest_anomalies
from consistencia_assets.invoices.incident.gaps import gaps_with_days_of_logs
from consistencia_assets.invoices.incident.page import as_page
from consistencia_assets.invoices.incident.story import Story, story_of
from consistencia_assets.invoices.incident.terminal import as_sections
from consistencia_assets.invoices.incident.wording import Language, Wording
from consistencia_assets.invoices.incident.workbook import write_incident_workbook
from consistencia_assets.project.groups import typed_groups
from consistencia_assets.project.project import Project
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.investigation.investigate import describe_gaps, investigate
from consistencia_assets.tracking.investigation.investigation import Investigation, Question
from consistencia_assets.tracking.investigation.latest_runs import describe_latest_runs, warn_of_failed_runs
from consistencia_assets.tracking.investigation.sections import MOST_LISTED, Description
from consistencia_assets.tracking.investigation.values import GAP_VALUES
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.export import export, replacing, require_exportable

# Without --details, what the latest run compared is said of this many layers, or of one if gaps need the room.
_MOST_RUNS = 3


def investigate_command(
    typed: list[str],
    from_last_run: bool,
    layer: str | None,
    out: Path | None,
    start: str | None,
    end: str | None,
    language: Language,
    anomalous: bool,
    in_detail: bool,
) -> None:
    """Prints what the options ask for, and writes it to `out` if that is given.

    `typed` has the RFCs. `start` is --since, `end` is --until, `anomalous` is --anomalies, and `in_detail` is
    --details.
    """
    settings, project = load_configuration()
    layers = project.layers if layer is None else [project.named(layer)]
    question = Question(
        groups=typed_groups(layers, typed),
        from_last_run=from_last_run,
        since=None if start is None else parse_time(start, settings.timezone),
        until=None if end is None else parse_end(end, settings.timezone),
    )
    _require_valid(question, language, anomalous, settings)
    if out and anomalous:
        require_exportable(out)
    elif out:
        require_exportable(out, ".html")
    invoice_layers = [layer for layer in project.invoice_layers if layer in layers]
    if not invoice_layers and anomalous:
        raise BadRequest("--anomalies is for the invoice layers, and none of the chosen layers is one.")
    with watched_systems(settings, project) as systems:
        if anomalous:
            _show_anomalies(latest_anomalies(systems, invoice_layers, question.groups), out, settings.timezone)
        else:
            _show_gaps(systems, project, layers, question, language, out, in_detail=in_detail)


def _require_valid(question: Question, language: Language, anomalous: bool, settings: Settings) -> None:
    """Raises if the options contradict each other."""
    since, until, timezone = question.since, question.until, settings.timezone
    if [question.from_last_run, anomalous, since is not None].count(True) > 1:
        raise BadRequest("Give only one of --from-last-run, --since and --anomalies.")
    if since and since > settings.now():
        raise BadRequest(f"--since is {show(since, timezone)}, which is in the future.")
    if not since and (until or language != "en"):
        raise BadRequest("--until and --lang are for the report of an incident. Give its start with --since.")
    if since and until and until <= since:
        raise BadRequest(f"--until ({show(until, timezone)}) must be after --since ({show(since, timezone)}).")


def _show_gaps(
    systems: Systems,
    project: Project,
    layers: Sequence[Layer],
    question: Question,
    language: Language,
    out: Path | None,
    *,
    in_detail: bool,
) -> None:
    """Prints the gaps or, with --since, the report of the incident, and writes `out` if it is given."""
    timezone, suffix = project.timezone, _suffix(out)
    invoice_layers = [layer for layer in project.invoice_layers if layer in layers]
    comparisons = [layer for layer in project.declared if layer in layers]
    # Without --since a workbook is an export, and the times of every export are in UTC.
    words = Wording(language, "UTC" if suffix == ".xlsx" and not question.since else timezone)
    # A table of comparisons' gaps has their values. With invoices or --since it has their times instead.
    exports_values = suffix in (".csv", ".xlsx") and not (invoice_layers or question.since)
    writes_a_report = suffix in (".html", ".xlsx") and not exports_values
    feeds = project.feeds_among(layers)
    quarantine = describe_quarantined_files(systems, [] if question.since else feeds)
    checks = describe_failing_checks(systems, [] if question.since else feeds)
    with ExitStack() as stack:
        try:
            found = stack.enter_context(investigate(systems, layers, question))
        except BadRequest:
            # A feed that was only ever loaded has no run to investigate, though it may have these faults.
            print_fitted(
                [*quarantine.conclusion, *checks.conclusion, *checks.sections, *quarantine.next_steps], timezone
            )
            raise
        mended = count_mended(systems, feeds, question.since, found.as_of) if question.since else []
        # A Story has the figures of a report, which the terminal, a page and a workbook each put into words.
        story = story_of(found, invoice_layers, comparisons, mended) if question.since or writes_a_report else None
        if story and question.since:
            print_blocks(as_sections(story, words, in_detail=in_detail), timezone)
        else:
            _print_gaps(found, layers, quarantine, checks, in_detail=in_detail, is_exported=bool(out))
        if out and story and writes_a_report:
            _write_report(out, found, story, words)
        elif out and exports_values:
            batches = (batch.select(GAP_VALUES.names) for batch in found.work.batches(found.values))
            export(out, "gaps", GAP_VALUES.arrow, batches)
            say(words.say("rows written", count=found.values.row_count, path=out))
        elif out:
            # Each gap comes with the number of days for which the pipeline's logs will still cover it.
            rows = pa.Table.from_pandas(gaps_with_days_of_logs(found), preserve_index=False)
            export(out, "faltantes", rows.schema, rows.to_batches())
            say(words.say("rows written", count=rows.num_rows, path=out))


def _print_gaps(
    found: Investigation,
    layers: Sequence[Layer],
    quarantine: Description,
    checks: Description,
    *,
    in_detail: bool,
    is_exported: bool,
) -> None:
    """Prints every conclusion, and then the histogram, the tables, what the runs compared, and the next steps."""
    systems, timezone = found.systems, found.systems.settings.timezone
    parts = [quarantine, *describe_gaps(found, layers, in_detail=in_detail), checks]
    opening = [
        *(block for part in parts for block in part.conclusion),
        *warn_of_failed_runs(systems, layers),
        *(block for part in parts for block in part.histogram),
    ]
    sections = [block for part in parts for block in part.sections]
    with_gaps_first = sorted(layers, key=lambda layer: -found.tally.of([layer.name]).gaps)
    most_runs = 1 if found.table.row_count else _MOST_RUNS
    compared = list(describe_latest_runs(systems, with_gaps_first, len(layers) if in_detail else most_runs))
    steps = [step for part in parts for step in part.next_steps]
    if found.table.row_count:
        offers = {
            "--layer NAME shows one layer.": len(found.tally.layers) > 1,
            "--details shows more.": not in_detail,
            "--out FILE.csv has every gap.": not is_exported,
        }
        steps.append(" ".join(offer for offer, is_of_use in offers.items() if is_of_use))
    closing = [line for lines in (compared, list(filter(None, steps))) if lines for line in ("", *lines)]
    if in_detail:
        print_blocks([*opening, *sections, *closing], timezone)
    else:
        print_fitted(on_one_screen(opening, sections, closing, timezone), timezone)


def _write_report(out: Path, found: Investigation, story: Story, words: Wording) -> None:
    with replacing(out) as draft:
        if _suffix(out) == ".html":
            draft.write_text(as_page(story, words), encoding="utf-8")
        else:
            write_incident_workbook(draft, found, story, words)
    say(words.say("written to", path=out))


def _show_anomalies(anomalies: pa.Table, out: Path | None, timezone: str) -> None:
    """Prints how many anomalies there are of each layer and kind, and the first few of each. `out` gets them all."""
    say(f"{count_of(anomalies.num_rows, 'anomaly', 'anomalies')} in the latest current runs.", "bold")
    kinds = anomalies.group_by(["layer", "tipo"], use_threads=False).aggregate([([], "count_all")])
    print_table("By kind", kinds.rename_columns({"count_all": "records"}).to_pylist(), timezone)
    for kind in kinds.to_pylist():
        of_the_kind = anomalies.filter((pc.field("layer") == kind["layer"]) & (pc.field("tipo") == kind["tipo"]))
        first = of_the_kind.select(["rfc", "uuid", "id"])[:MOST_LISTED]
        print_table(f"{kind['layer']}: {kind['tipo']}", first.to_pylist(), timezone, MOST_LISTED)
    if out:
        export(out, "anomalies", anomalies.schema, anomalies.to_batches())
        say(f"Wrote {count_of(anomalies.num_rows, 'row')} to {out}.")
    elif anomalies.num_rows:
        say()
        say("--out FILE.csv has them all. `consistencia where UUID` shows one in each index.")


def _suffix(out: Path | None) -> str | None:
    return out.suffix.lower() if out else None
