"""The command `status`, which shows the health of each layer and each source from the ledgers.

A *source* here is an outside system or a connection. A *doubt* is a sentence on why the counts cannot be trusted now.
"""

from collections import defaultdict
from collections.abc import Iterator, Sequence

from consistencia_assets.cli.exit_codes import exit_code
from consistencia_assets.cli.printing import complain, note, print_fitted, print_json
from consistencia_assets.cli.status_screen import Status, StatusScreen
from consistencia_assets.cli.watching import load_configuration, watched_systems
from consistencia_assets.core.display import Line
from consistencia_assets.core.errors import SystemFault, full_text
from consistencia_assets.core.foreign import SEE_STATUS
from consistencia_assets.core.text import count_of, join_with_and
from consistencia_assets.core.times import show
from consistencia_assets.project.project import Project
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.dashboards import follow_the_clock
from consistencia_assets.tracking.health import Health, health_without_the_ledger, read_health, read_verdicts
from consistencia_assets.tracking.layers.layer import Layer, gaps_of
from consistencia_assets.tracking.runs.failures import recent_failures
from consistencia_assets.tracking.runs.record import RunRecord
from consistencia_assets.tracking.runs.sources import source_rows
from consistencia_assets.warehouse.interface import Row

# How many of one run's RFCs get a line with their error.
_MOST_ERRORS = 20
# The closing message gives the reason for each layer that is in doubt, up to this many.
_MOST_DOUBTS = 3


def status_command(as_json: bool) -> int:
    """Prints the health, what is acknowledged or quarantined, and recent errors. It returns the exit code."""
    settings, project = load_configuration()
    with watched_systems(settings, project) as systems:
        try:
            status = _read_status(systems, project, as_json=as_json)
            doubt = status.health.doubt
            failures = recent_failures(systems, can_read_the_ledger=True)
        except SystemFault as fault:
            # The ledgers cannot be read. What the state directory knows of the sources is then what matters most.
            health, doubt = health_without_the_ledger(settings, project.layers), full_text(fault)
            status = Status(project.layers, health, has_ledgers=False)
            failures = recent_failures(systems, can_read_the_ledger=False)

    def for_the_terminal(text: str) -> str:
        # The sentence that points to this command is of no use here.
        return settings.redact(text.replace(f" {SEE_STATUS}", ""))

    health, timezone = status.health, settings.timezone
    # With many layers in doubt, the closing message would repeat one error for each, and fill the screen.
    is_brief = not as_json and sum(bool(layer.doubt) for layer in health.layers) > _MOST_DOUBTS
    errors = [for_the_terminal(text) for text in _error_texts(status, failures, timezone, own_words_too=is_brief)]
    closing = doubt and for_the_terminal(_doubt_in_brief(health) if is_brief else doubt)
    if as_json:
        print_json(_as_json(status))
        for layer in health.layers:
            if keyless := layer.summary.get("no_key"):
                rows = count_of(keyless, "row")
                note(f"{layer.layer.name} has {rows} with no key. That is a finding, but opens no gap.")
        for text in errors:
            note(text)
        if closing:
            complain(closing)
    else:
        screen = StatusScreen(status, timezone)
        print_fitted(screen.what_is_unwell(), timezone)
        if errors:
            print_fitted(["", *(Line(text, "yellow") for text in errors)], timezone, to_stderr=True)
        print_fitted(screen.the_rest(), timezone)
        if closing:
            print_fitted(["", Line(f"Error: {closing}", "red")], timezone, to_stderr=True)
    return exit_code(missing=health.has_findings, in_doubt=bool(doubt))


def _read_status(systems: Systems, project: Project, *, as_json: bool) -> Status:
    layers = project.layers
    health = read_health(systems, layers)
    if as_json:
        acknowledged = gaps_of(systems, layers).acknowledgements()
    else:
        acknowledged = [request.row() for request in health.acknowledged]
    verdicts = read_verdicts(systems, health, layers)
    # This refreshes the dashboards' views if CONSISTENCIA_NOW has changed since they were made.
    follow_the_clock(systems, layers)
    return Status(layers, health, verdicts, acknowledged=acknowledged)


def _as_json(status: Status) -> Row:
    return {
        "layers": {health.layer.name: {**health.summary, **health.row()} for health in status.health.layers},
        "sources": source_rows(status.health.sources),
        "acknowledged": status.acknowledged,
        "quarantine": status.health.quarantine,
        "too_large": [{"layer": one.layer.name, "rfc": rfc} for one in status.verdicts for rfc in one.too_large],
    }


def _doubt_in_brief(health: Health) -> str:
    """`health.doubt`, with a count in place of the reasons of its layers."""
    reasons = [layer.doubt for layer in health.layers if layer.doubt]
    others = str(health.doubt).removeprefix(" ".join(reasons))
    return f"The counts of {len(reasons):,} layers cannot be trusted now, for the reasons above.{others}"


def _error_texts(status: Status, recent: Sequence[RunRecord], timezone: str, *, own_words_too: bool) -> Iterator[str]:
    """Yields the full text of each recent error. Alerts and Dagster have only our own words, and point here.

    An error that quotes no other system is left to the closing message, unless `own_words_too` is set.
    """
    # A feed's load that worked does not make up for a proof that failed before it.
    latest = [
        record
        for layer in status.health.layers
        if (record := layer.failures[-1] if layer.failures else layer.last_run) and record.failed
    ]
    # `record.error` has only our own words. `full_error`, the ledger's column `error`, adds the foreign text.
    to_show = [record for record in latest if own_words_too or record.full_error != record.error]
    for first, *alike in _by_cause(to_show, status.layers):
        yield f"The last run of {first.layer} failed: {first.full_error}"
        if alike:
            yield f"So did that of {join_with_and([record.layer for record in alike])}, for the same reason."
    # `attempt` identifies a failure, so that one which has a line above does not get a second.
    shown = {record.attempt for record in latest}
    earlier = [record for record in recent if record.failed and record.attempt not in shown]
    for first, *alike in _by_cause(earlier, status.layers):
        yield f"A run of {first.layer} at {show(first.run_at, timezone)} failed: {first.full_error}"
        if alike:
            yield f"So did a run of {join_with_and([record.layer for record in alike])}, for the same reason."
    for record in recent:
        run = f"A run of {record.layer} at {show(record.run_at, timezone)}"
        uncompared = [row for row in record.details.not_compared if row["error"]]
        yield from (f"{run} could not compare {row['rfc']}: {row['error']}" for row in uncompared[:_MOST_ERRORS])
        if len(uncompared) > _MOST_ERRORS:
            yield f"{run} could not compare {count_of(len(uncompared) - _MOST_ERRORS, 'more RFC')}."


def _by_cause(failed: Sequence[RunRecord], layers: Sequence[Layer]) -> list[list[RunRecord]]:
    """The records in groups whose errors differ only in the names of their layers' own tables."""
    by_name = {layer.name: layer for layer in layers}
    groups = defaultdict(list)
    for record in failed:
        # The record of a job, such as a repair, has no layer.
        error, layer = str(record.full_error), by_name.get(record.layer)
        groups[layer.without_its_tables(error) if layer else error].append(record)
    return list(groups.values())
