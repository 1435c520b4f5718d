"""The command `investigate`, which shows gaps, lists anomalies, or reports on an incident.

An *anomaly* is an invoice's record that is surplus, out of date, duplicated or misplaced. An *incident* is every gap
that was open at some time since --since, whether it has closed or not.
"""

from collections.abc import Sequence
from pathlib import Path

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.cli.feeds import print_failing_checks
from consistencia_assets.cli.printing import print_blocks, print_table, say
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
from consistencia_assets.tracking.investigation.sections import MOST_LISTED
from consistencia_assets.tracking.investigation.values import GAP_VALUES
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.export import export, replacing, require_exportable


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
    """Prints what the options ask for, and writes it to `out` if that is given.

    `typed` has the RFCs. `start` is --since, `end` is --until, and `anomalous` is --anomalies.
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
        elif invoice_layers or question.since or _suffix(out) == ".html":
            _show_as_incident(systems, project, layers, question, language, out)
        else:
            _show_comparisons(systems, project, layers, question, out)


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


def _show_comparisons(
    systems: Systems, project: Project, layers: Sequence[Layer], question: Question, out: Path | None
) -> None:
    """Prints the gaps of comparisons and feeds. `out` gets a row for each gap and column that differs."""
    # These are the checks that the user declared for a feed's rows. They come first, because `investigate` raises if no
    # run has been published, and a feed that was only ever loaded has no run, though its checks may fail.
    print_failing_checks(systems, project.feeds_among(layers))
    with investigate(systems, layers, question) as found:
        descriptions = describe_gaps(found, layers)
        print_blocks((section for description in descriptions for section in description.sections), project.timezone)
        if out:
            batches = (batch.select(GAP_VALUES.names) for batch in found.work.batches(found.values))
            export(out, "gaps", GAP_VALUES.arrow, batches)
            say(f"Wrote {count_of(found.values.row_count, 'row')} to {out}.")
    _print_next_steps([step for description in descriptions for step in description.next_steps])


def _show_as_incident(
    systems: Systems,
    project: Project,
    layers: Sequence[Layer],
    question: Question,
    language: Language,
    out: Path | None,
) -> None:
    """Prints the gaps or, with --since, the report of the incident. `out` gets the report, or as CSV a row per gap."""
    # Without --since a workbook is an export, and the times of every export are in UTC.
    words = Wording(language, "UTC" if _suffix(out) == ".xlsx" and not question.since else project.timezone)
    invoice_layers = [layer for layer in project.invoice_layers if layer in layers]
    comparisons = [layer for layer in project.declared if layer in layers]
    with investigate(systems, layers, question) as found:
        # A Story has the figures of a report, which the terminal, a page and a workbook each put into words.
        story = None
        if question.since or _suffix(out) in (".html", ".xlsx"):
            story = story_of(found, invoice_layers, comparisons)
        if story and question.since:
            print_blocks(as_sections(story, words), project.timezone)
        else:
            for description in describe_gaps(found, layers):
                print_blocks(description.sections, project.timezone)
                _print_next_steps(description.next_steps)
            print_failing_checks(systems, project.feeds_among(layers))
        if out and story and _suffix(out) != ".csv":
            _write_report(out, found, story, words)
        elif out:
            # Each gap comes with the number of days for which the pipeline's logs will still cover it.
            rows = pa.Table.from_pandas(gaps_with_days_of_logs(found), preserve_index=False)
            export(out, "faltantes", rows.schema, rows.to_batches())
            say(words.say("rows written", count=rows.num_rows, path=out))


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
        _print_next_steps(["--out FILE.csv has them all. `consistencia where UUID` shows one in each index."])


def _print_next_steps(steps: Sequence[str]) -> None:
    if steps:
        say()
    for step in steps:
        say(step)


def _suffix(out: Path | None) -> str | None:
    return out.suffix.lower() if out else None
