"""`consistencia run`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from consistencia_assets.cli.exit_codes import ALL_THERE, COULD_NOT_TELL, exit_code
from consistencia_assets.cli.launching import watched_launcher
from consistencia_assets.cli.outcomes import as_json, feed_as_json, print_feed, print_outcome
from consistencia_assets.cli.printing import complain, note, print_json, say
from consistencia_assets.cli.watching import load_configuration, watched_systems
from consistencia_assets.core.errors import ConsistenciaError, Refused, full_text
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.times import parse_date
from consistencia_assets.defs.assets.feed_assets import LoadConfig, ProofConfig
from consistencia_assets.defs.assets.run_config import ReadingConfig
from consistencia_assets.defs.automation.feed_cycle import is_cycling
from consistencia_assets.feeds.due import due_feeds
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.invoices.findings import InvoiceFindings
from consistencia_assets.project.project import Project
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.interface import Row


@dataclass(frozen=True)
class Options:
    date: str | None
    now: bool
    start: str | None
    end: str | None
    rfcs: list[str]
    dry_run: bool
    full: bool
    load_only: bool
    accept_deletions: bool
    accept_source: bool
    as_json: bool


@dataclass(frozen=True)
class _Result:
    name: str
    exit_code: int
    # For --json.
    row: Row | None
    error: str | None = None


def run_command(names: Sequence[str], all_feeds: bool, options: Options) -> int:
    """The feeds go first, in their declared order. One that fails stops no other."""
    settings, project = load_configuration()
    named = [project.named(name).name for name in names]
    feeds = [feed for feed in project.feeds if all_feeds or feed.name in named]
    others = [layer for layer in map(project.named, dict.fromkeys(named)) if not layer.writes_its_copy]
    if not (names or all_feeds):
        choices = [layer.name for layer in project.layers] + ["--feeds"] * bool(project.feeds)
        raise Refused(f"Name what to run: {', '.join(choices)}.")
    _require_sense(options, feeds, others, all_feeds)
    if all_feeds and is_cycling(settings):
        raise Refused("A cycle of the feeds is under way, so no other was started.")
    is_one, results = len(feeds) + len(others) == 1 and not all_feeds, []
    for result in _results(settings, project, feeds, others, all_feeds, options):
        results.append(result)
        if result.error:
            complain(result.error if is_one else f"{result.name}: {result.error}")
        if not (is_one or options.as_json or options.load_only):
            say()
    if options.as_json and not is_one:
        print_json({result.name: result.row or {"error": result.error} for result in results})
    elif options.as_json and results[0].row:
        print_json(results[0].row)
    return max(result.exit_code for result in results)


def _require_sense(options: Options, feeds: Sequence[Feed], others: Sequence[Layer], all_feeds: bool) -> None:
    whens = (options.date is not None) + options.now + (options.start is not None or options.end is not None)
    accepts = options.accept_deletions or options.accept_source
    mistakes = {
        "consistencia.yaml declares no feed.": all_feeds and not feeds,
        "Give only one of --date, --now, and --from with --to.": whens > 1,
        "--from and --to each need a time.": "" in (options.start, options.end),
        "A feed is always whole, so it takes no --date, --from or --rfc.": feeds
        and (whens > options.now or options.rfcs),
        "--load-only, --accept-deletions and --accept-source are for feeds.": others and (options.load_only or accepts),
        "--dry-run loads nothing, so it does not go with --load-only.": options.dry_run and options.load_only,
        "--accept-deletions is for the feeds that you name, not for --feeds.": all_feeds and options.accept_deletions,
    }
    if mistake := next((text for text, is_made in mistakes.items() if is_made), None):
        raise Refused(mistake)


def _results(
    settings: Settings,
    project: Project,
    feeds: Sequence[Feed],
    others: Sequence[Layer],
    is_cycle: bool,
    options: Options,
) -> Iterator[_Result]:
    if is_cycle and options.load_only and any(feed.frequency for feed in feeds):
        with watched_systems(settings, project) as systems:
            due = due_feeds(systems, feeds)
        resting = [feed.name for feed in feeds if feed not in due]
        if resting and not options.as_json:
            say(f"Not due yet: {', '.join(resting)}.")
        yield from (_Result(name, ALL_THERE, {"due": False}) for name in resting)
        feeds = due
    if feeds:
        yield from _run_feeds(settings, project, feeds, is_cycle, options)
    for layer in others:
        try:
            yield _run_layer(settings, project, layer, options)
        except ConsistenciaError as error:
            yield _Result(layer.name, COULD_NOT_TELL, None, settings.redact(full_text(error)))


def _run_feeds(
    settings: Settings, project: Project, feeds: Sequence[Feed], is_cycle: bool, options: Options
) -> Iterator[_Result]:
    accepted = {"accept_deletions": options.accept_deletions, "accept_source": options.accept_source}
    config = LoadConfig(**accepted) if options.load_only else ProofConfig(**accepted, dry_run=options.dry_run)
    with watched_launcher(settings, project) as launcher:
        runs = launcher.run_feeds(feeds, config, as_a_cycle=is_cycle)
    for name, run in runs.items():
        if isinstance(run, ConsistenciaError):
            yield _Result(name, COULD_NOT_TELL, None, settings.redact(full_text(run)))
            continue
        if not options.as_json:
            print_feed(run)
        yield _Result(name, exit_code(missing=run.needs_attention), feed_as_json(run))


def _run_layer(settings: Settings, project: Project, layer: Layer, options: Options) -> _Result:
    day = None if options.date is None else parse_date(options.date)
    times = {"from_time": options.start or "", "to_time": options.end or ""}
    config = ReadingConfig(now=options.now, rfcs=options.rfcs, dry_run=options.dry_run, full=options.full, **times)
    with watched_launcher(settings, project) as launcher:
        outcome = launcher.run_layer(layer, config, day)
    run, findings = outcome.run, outcome.findings
    if options.start:
        note(f"A time without a zone is Mexico City's. The window is {run.window}.")
    for text in run.notes:
        note(text)
    if isinstance(findings, InvoiceFindings) and (
        unseen := sorted(set(run.groups) - {row["rfc"] for row in findings.detail})
    ):
        note(f"The log has {', '.join(unseen)} only at other dates.")
    if not options.as_json:
        print_outcome(layer, outcome)
    code = exit_code(missing=outcome.needs_attention, in_doubt=bool(findings.doubt))
    return _Result(layer.name, code, as_json(outcome), findings.doubt)
