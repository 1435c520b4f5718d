"""Shows a run's result on the terminal."""

from dataclasses import asdict

from consistencia_assets.cli.differences import print_differences
from consistencia_assets.cli.printing import print_quarantine, print_table, say
from consistencia_assets.core.text import count_of
from consistencia_assets.core.times import show
from consistencia_assets.defs.assets.feed_assets import FeedRun
from consistencia_assets.defs.display.summaries import EMPTY_SOURCE, of_a_load, of_mending
from consistencia_assets.feeds.feed import Feed, FeedFindings
from consistencia_assets.invoices.findings import InvoiceFindings
from consistencia_assets.invoices.items.share_findings import ShareFindings
from consistencia_assets.invoices.report import OUTSIDE
from consistencia_assets.tracking.layers.declared import DeclaredLayer
from consistencia_assets.tracking.layers.declared_findings import ComparisonFindings
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.life_cycle import Outcome
from consistencia_assets.warehouse.interface import Row


def as_json(outcome: Outcome) -> Row:
    findings = outcome.findings
    if isinstance(findings, ComparisonFindings):
        return {**outcome.summary, **findings.counts.row()}
    assert isinstance(findings, InvoiceFindings)
    rfcs = findings.rfcs() if isinstance(findings, ShareFindings) else {}
    return {**outcome.summary, **rfcs, "coverage": {"scope": findings.coverage, "notes": list(findings.left_out())}}


def feed_as_json(run: FeedRun) -> Row:
    loaded = {"loaded": asdict(run.loaded), "quarantined": run.loaded.quarantined, "failed_checks": run.failed_checks}
    if run.outcome is None:
        return loaded
    assert isinstance(run.outcome.findings, FeedFindings)
    return {
        **as_json(run.outcome),
        "mended": run.outcome.findings.mended,
        "unproved": run.outcome.findings.unproved,
        "held": run.outcome.findings.held,
        **loaded,
    }


def print_feed(run: FeedRun) -> None:
    if run.outcome:
        print_outcome(run.feed, run.outcome)
    else:
        size = f"has {run.loaded.rows:,}, not proved" if run.loaded.rows else "is empty"
        say(f"{run.feed.name}: {of_a_load(run.feed, run.loaded)} {run.feed.copy.target} {size}.")
    print_quarantine(run.feed.name, run.loaded.in_quarantine)
    for name, said in run.failed_checks.items():
        say(f"The check {name} failed: {said}", "yellow")


def print_outcome(layer: Layer, outcome: Outcome) -> None:
    run, findings = outcome.run, outcome.findings
    say(f"{layer.name}: {layer.question}", "bold")
    say(f"Mode {run.mode}, read at {show(run.run_at)}")
    if isinstance(findings, ComparisonFindings):
        assert isinstance(layer, DeclaredLayer)
        if isinstance(findings, FeedFindings) and isinstance(layer, Feed) and not run.dry_run:
            say(f"{of_a_load(layer, findings.loaded)} {of_mending(layer, findings)}")
        if layer.window_days:
            say(f"{layer.comparison.window_column} from {run.window}")
        print_differences(findings.counts, findings.sample, findings.by_group, show_values=layer.comparison.show_values)
    else:
        assert isinstance(findings, InvoiceFindings)
        _print_invoices(findings, outcome)

    say()
    if outcome.cause_of_gaps:
        say(outcome.cause_of_gaps.text, "yellow")
    if run.dry_run:
        say("A dry run: the report is untouched.")
    elif outcome.appended:
        say(f"Published as run {run.id}.")
    else:
        say(f"The same as run {outcome.summary['run_id']}, so the report gains no row.")
    if isinstance(findings, ComparisonFindings):
        extent = findings.counts.extent
        found, nothing = f"{count_of(findings.found, 'finding')} {extent}", f"differs {extent}"
    else:
        assert isinstance(findings, InvoiceFindings)
        found, nothing = _found_invoices(findings), "is missing"
        if findings.summary.get("columnas"):
            nothing = "is missing or wrong"
    if outcome.needs_attention and run.dry_run and findings.found:
        # It opened no gap, so `investigate` would not show these.
        is_feed = isinstance(findings, FeedFindings)
        say(f"{found}." if is_feed else f"{found}, which would leave {outcome.gaps}.", "bold red")
        say(f"Next: the same without --dry-run, which {'mends the copy' if is_feed else 'records them as gaps'}.")
    elif outcome.needs_attention:
        say(f"{found}, {outcome.gaps}.", "bold red")
        if outcome.gaps.unacknowledged:
            say(f"Next: consistencia investigate --layer {layer.name}")
    elif outcome.gaps.acknowledged:
        say(f"{found}, {outcome.gaps}. `consistencia status` shows by whom.", "bold")
    elif isinstance(findings, FeedFindings) and findings.is_empty:
        say(EMPTY_SOURCE, "yellow")
    elif outcome.summary["completo"]:
        say(f"Nothing {nothing}, and no gap is open.", "bold green")


def _found_invoices(findings: InvoiceFindings) -> str:
    found = [f"{findings.at_any_date('faltantes'):,} missing"]
    if findings.summary.get("columnas"):
        found.append(f"{findings.at_any_date('diferentes'):,} with a wrong value")
    if findings.report.duplicates_are_gaps and (duplicated := findings.at_any_date("duplicados")):
        found.append(f"{duplicated:,} duplicated")
    outside = findings.found - sum(map(findings.total, findings.report.gap_counts.values()))
    return ", ".join(found) + (f" ({outside:,} outside the window)" if outside else "")


def _print_invoices(findings: InvoiceFindings, outcome: Outcome) -> None:
    run, report = outcome.run, findings.report
    say(findings.coverage)
    if report.has_values:
        say(f"Values compared: {findings.values_compared}. Only those of COMPARE_COLUMNS are.")
    for sentence in findings.left_out():
        say(sentence)
    counts = [(name, value) for name, value in findings.summary.items() if type(value) in (int, float)]
    counts = [(name, value) for name, value in counts if value or not name.endswith(f"_{OUTSIDE}")]
    print_table("Summary", [{"measure": name, "value": value} for name, value in counts], len(counts))

    # Named RFCs are a spot check, so they show even when they match.
    rows = sorted(findings.detail, key=lambda row: row["rfc"]) if run.groups else findings.worst_rfcs
    always = ("rfc", report.expected, report.in_sink, "faltantes")
    shown = [name for name in (rows or [{}])[0] if name in always or any(row[name] for row in rows)]
    shown = [name for name in shown if name != "escritos_desde"]
    by_rfc = [{name: row[name] for name in shown} for row in rows]
    print_table("By RFC" if run.groups else "Worst RFCs", by_rfc, max(15, len(run.groups)))
    print_table("Not compared", _in_full(findings.not_compared))
    print_table("Newly quarantined", _in_full(outcome.details.newly_quarantined))


def _in_full(rows: list[Row]) -> list[Row]:
    """The terminal shows `error`, so it has no need of the shorter text that alerts get."""
    return [{name: value for name, value in row.items() if name != "safe_error"} for row in rows]
