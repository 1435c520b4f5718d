"""The command `run`, which runs layers, comparisons and feeds through their Dagster jobs, and prints each outcome."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

from consistencia_assets.cli.exit_codes import ALL_THERE, COULD_NOT_TELL, exit_code
from consistencia_assets.cli.launching import watched_launcher
from consistencia_assets.cli.outcomes import feed_run_as_json, outcome_as_json, print_feed_run, print_outcome
from consistencia_assets.cli.printing import complain, note, print_json, say
from consistencia_assets.cli.watching import load_configuration, watched_systems
from consistencia_assets.core.errors import ConsistenciaError, Refused, full_text
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.times import parse_date, zone_label
from consistencia_assets.defs.assets.run_config import LayerConfig, LoadConfig, ProofConfig
from consistencia_assets.defs.automation.feed_cycle import is_cycling
from consistencia_assets.feeds.due import due_feeds
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.project.project import Project
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.interface import Row


@dataclass(frozen=True)
class Options:
    """The command's options, as they were typed. `start` is --from, and `end` is --to."""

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
    out: Path | None


@dataclass(frozen=True)
class _Ending:
    """How the run of one layer or feed ended."""

    name: str
    exit_code: int
    # What --json prints for it. None means that it failed.
    json: Row | None
    # Why it failed, or why its result is incomplete.
    error: str | None = None


def run_command(names: Sequence[str], all_feeds: bool, options: Options) -> int:
    """Runs the named layers, and every feed if `all_feeds` is set. It returns the highest of their exit codes.

    The feeds go first, in the order in which they are declared. A layer or a feed that fails stops no other.
    """
    settings, project = load_configuration()
    if not (names or all_feeds):
        choices = [layer.name for layer in project.layers]
        if project.feeds:
            choices.append("--feeds")
        raise Refused(f"Name what to run: {', '.join(choices)}.")
    # A layer that is named twice runs once.
    named = list({layer.name: layer for layer in map(project.named, names)}.values())
    feeds = project.feeds if all_feeds else project.feeds_among(named)
    others = [layer for layer in named if layer not in feeds]
    _require_consistent(options, feeds, others, all_feeds)
    if options.out:
        project = _writing_a_report(project, [*feeds, *others], options.out)
        others = [project.named(others[0].name)]
    if all_feeds and is_cycling(settings):
        raise Refused("A cycle of the feeds is under way, so no other was started.")

    # The output for a single layer does not repeat the layer's name.
    is_single = len(named) == 1 and not all_feeds
    endings = []
    for ending in _run_each(settings, project, feeds, others, all_feeds, options):
        endings.append(ending)
        if ending.error:
            complain(ending.error if is_single else f"{ending.name}: {ending.error}")
        if not (is_single or options.as_json or options.load_only):
            say()
    if options.as_json and not is_single:
        print_json({ending.name: ending.json or {"error": ending.error} for ending in endings})
    elif options.as_json and endings[0].json:
        print_json(endings[0].json)
    return max(ending.exit_code for ending in endings)


def _writing_a_report(project: Project, layers: Sequence[Layer], out: Path) -> Project:
    """The project, in which the one comparison that is to run also writes `out`."""
    chosen = [layer for layer in project.comparisons if layer in layers]
    if len(chosen) != 1 or len(layers) != 1:
        raise Refused(
            "--out is for one comparison. For the findings of a feed or another layer, use investigate --out."
        )
    writing = chosen[0].writing_to(out)
    return replace(project, comparisons=tuple(writing if one is chosen[0] else one for one in project.comparisons))


def _require_consistent(options: Options, feeds: Sequence[Feed], others: Sequence[Layer], all_feeds: bool) -> None:
    """Raises if the options contradict each other, or do not apply to the feeds or the other layers that are to run."""
    has_date, has_window = options.date is not None, options.start is not None or options.end is not None
    if all_feeds and not feeds:
        raise Refused("consistencia.yaml declares no feed.")
    if [has_date, options.now, has_window].count(True) > 1:
        raise Refused("Give only one of --date, --now, and --from with --to.")
    if "" in (options.start, options.end):
        raise Refused("--from and --to each need a time.")
    if feeds and (has_date or has_window or options.rfcs):
        raise Refused("A feed always covers its whole source, so it takes no --date, --from, --to or --group.")
    if others and (options.load_only or options.accept_deletions or options.accept_source):
        raise Refused("--load-only, --accept-deletions and --accept-source are for feeds.")
    if options.dry_run and options.load_only:
        raise Refused("--dry-run loads nothing, so it does not go with --load-only.")
    if all_feeds and options.accept_deletions:
        raise Refused("--accept-deletions is for the feeds that you name, not for --feeds.")


def _run_each(
    settings: Settings,
    project: Project,
    feeds: Sequence[Feed],
    others: Sequence[Layer],
    is_cycle: bool,
    options: Options,
) -> Iterator[_Ending]:
    """Runs the feeds and then the other layers, and yields how each ended.

    `is_cycle` is --feeds. With --load-only, such a cycle skips each feed whose own period has not come round yet.
    """
    if is_cycle and options.load_only and any(feed.frequency for feed in feeds):
        with watched_systems(settings, project) as systems:
            due = due_feeds(systems, feeds)
        not_due = [feed.name for feed in feeds if feed not in due]
        if not_due and not options.as_json:
            say(f"Not due yet: {', '.join(not_due)}.")
        yield from (_Ending(name, ALL_THERE, {"due": False}) for name in not_due)
        feeds = due
    if feeds:
        yield from _run_feeds(settings, project, feeds, is_cycle, options)
    for layer in others:
        try:
            yield _run_layer(settings, project, layer, options)
        except ConsistenciaError as error:
            yield _failure(settings, layer.name, error)


def _run_feeds(
    settings: Settings, project: Project, feeds: Sequence[Feed], is_cycle: bool, options: Options
) -> Iterator[_Ending]:
    """Loads or proves the feeds in one Dagster run. It then prints what each did, unless the output is JSON."""
    accepted = {"accept_deletions": options.accept_deletions, "accept_source": options.accept_source}
    with watched_launcher(settings, project) as launcher:
        if options.load_only:
            runs = launcher.load_feeds(feeds, LoadConfig(**accepted), as_a_cycle=is_cycle)
        else:
            runs = launcher.prove_feeds(feeds, ProofConfig(**accepted, dry_run=options.dry_run), as_a_cycle=is_cycle)
    for name, run in runs.items():
        if isinstance(run, ConsistenciaError):
            yield _failure(settings, name, run)
            continue
        if not options.as_json:
            print_feed_run(run, settings.timezone)
        yield _Ending(name, exit_code(missing=run.needs_attention), feed_run_as_json(run))


def _run_layer(settings: Settings, project: Project, layer: Layer, options: Options) -> _Ending:
    """Runs a layer that is no feed, and prints its outcome unless the output is JSON. It raises if the run fails."""
    day = None if options.date is None else parse_date(options.date)
    times = {"from_time": options.start or "", "to_time": options.end or ""}
    config = LayerConfig(now=options.now, rfcs=options.rfcs, dry_run=options.dry_run, full=options.full, **times)
    with watched_launcher(settings, project) as launcher:
        outcome = launcher.run_layer(layer, config, day)
    if options.start:
        zone, window = zone_label(settings.timezone), outcome.run.window.show(settings.timezone)
        note(f"A time without a zone is that of {zone}. The window is {window}.")
    for remark in (*outcome.run.notes, *layer.narrator.remarks(outcome)):
        note(remark)
    if not options.as_json:
        print_outcome(layer, outcome)
        if options.out:
            say(f"Wrote {options.out}.")
    doubt = outcome.findings.doubt
    code = exit_code(missing=outcome.needs_attention, in_doubt=bool(doubt))
    return _Ending(layer.name, code, outcome_as_json(outcome), doubt)


def _failure(settings: Settings, name: str, error: ConsistenciaError) -> _Ending:
    return _Ending(name, COULD_NOT_TELL, None, settings.redact(full_text(error)))
