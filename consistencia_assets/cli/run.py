"""`consistencia run`."""

from consistencia_assets.cli.differences import print_differences
from consistencia_assets.cli.exit_codes import exit_code
from consistencia_assets.cli.launching import watched_launcher
from consistencia_assets.cli.printing import complain, note, print_json, print_table, say
from consistencia_assets.cli.watching import configured
from consistencia_assets.compare.declared import ComparisonFindings, DeclaredLayer
from consistencia_assets.compare.layer import Layer
from consistencia_assets.compare.life_cycle import Outcome
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.times import parse_date, show
from consistencia_assets.defs.readings import ReadingConfig
from consistencia_assets.invoices.findings import InvoiceFindings


def run_command(
    layer_name: str,
    date: str | None,
    now: bool,
    start: str | None,
    end: str | None,
    rfcs: list[str],
    dry_run: bool,
    as_json: bool,
) -> int:
    settings, project = configured()
    layer = project.named(layer_name)
    if (date is not None) + now + (start is not None or end is not None) > 1:
        raise Refused("Give only one of --date, --now, and --from with --to.")
    if "" in (start, end):
        raise Refused("--from and --to each need a time.")
    day = None if date is None else parse_date(date)
    config = ReadingConfig(now=now, from_time=start or "", to_time=end or "", rfcs=rfcs, dry_run=dry_run)
    with watched_launcher(settings, project) as launcher:
        outcome = launcher.run_layer(layer, config, day)

    reading, findings = outcome.reading, outcome.findings
    if start:
        note(f"A time without a zone is Mexico City's. The window is {reading.window}.")
    for text in reading.notes:
        note(text)
    if isinstance(findings, InvoiceFindings) and (
        unseen := sorted(set(reading.groups) - {row["rfc"] for row in findings.detail})
    ):
        note(f"The log has {', '.join(unseen)} only at other dates.")
    if as_json:
        print_json({**outcome.summary, **(findings.counts.row() if isinstance(findings, ComparisonFindings) else {})})
    else:
        _print_outcome(layer, outcome)
    if reason := findings.doubt:
        complain(reason)
    return exit_code(missing=outcome.needs_attention, in_doubt=bool(reason))


def _print_outcome(layer: Layer, outcome: Outcome) -> None:
    reading, findings = outcome.reading, outcome.findings
    say(f"{layer.name}: {layer.question}", "bold")
    say(f"Mode {reading.mode}, read at {show(reading.run_at)}")
    if isinstance(findings, ComparisonFindings):
        assert isinstance(layer, DeclaredLayer)
        if layer.window_days:
            say(f"{layer.comparison.window_column} from {reading.window}")
        print_differences(findings.counts, findings.sample, findings.by_group)
    else:
        assert isinstance(findings, InvoiceFindings)
        _print_invoices(findings, outcome)

    say()
    if reading.dry_run:
        say("A dry run: the report is untouched.")
    elif outcome.appended:
        say(f"Published as run {reading.id}.")
    else:
        say(f"The same as run {outcome.summary['run_id']}, so the report gains no row.")
    found, nothing = f"{findings.found:,} finding(s)", "differs"
    if isinstance(findings, InvoiceFindings):
        found, nothing = f"{findings.total('faltantes'):,} missing", "is missing"
        if findings.summary.get("columnas"):
            found, nothing = f"{found}, {findings.total('diferentes'):,} with a wrong value", "is missing or wrong"
    if outcome.needs_attention:
        say(f"{found}, {outcome.gaps}.", "bold red")
        say(f"Next: consistencia investigate --layer {layer.name}")
    elif outcome.gaps.acknowledged:
        say(f"{found}, {outcome.gaps}. `consistencia status` shows by whom.", "bold")
    elif outcome.summary["completo"]:
        say(f"Nothing {nothing}, and no gap is open.", "bold green")


def _print_invoices(findings: InvoiceFindings, outcome: Outcome) -> None:
    reading, report = outcome.reading, findings.report
    say(f"Issued from {reading.window}" if report.windowed else "The whole history")
    if report.has_values:
        say(f"Values compared: {findings.values_compared}")
    counts = [(name, value) for name, value in findings.summary.items() if type(value) in (int, float)]
    print_table("Summary", [{"measure": name, "value": value} for name, value in counts], len(counts))

    # Named RFCs are a spot check, so they show even when they match.
    rows = sorted(findings.detail, key=lambda row: row["rfc"]) if reading.groups else findings.worst_rfcs
    always = ("rfc", report.expected, report.in_sink, "faltantes")
    shown = [name for name in (rows or [{}])[0] if name in always or any(row[name] for row in rows)]
    by_rfc = [{name: row[name] for name in shown} for row in rows]
    print_table("By RFC" if reading.groups else "Worst RFCs", by_rfc, max(15, len(reading.groups)))
    print_table("Not compared", findings.not_compared)
    print_table("Newly quarantined", outcome.details.newly_quarantined)
