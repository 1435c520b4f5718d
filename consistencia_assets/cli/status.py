"""The command `status`, which shows the health of each layer and each source from the ledgers.

A *source* here is an outside system or a connection. A *doubt* is a sentence on why the counts cannot be trusted now.
"""

from consistencia_assets.cli.exit_codes import exit_code
from consistencia_assets.cli.printing import complain, note, print_json, print_quarantine, print_table
from consistencia_assets.cli.watching import load_configuration, watched_systems
from consistencia_assets.core.errors import SystemFault, full_text
from consistencia_assets.core.foreign import SEE_STATUS
from consistencia_assets.core.text import count_of
from consistencia_assets.core.times import show
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.dashboards import follow_the_clock
from consistencia_assets.tracking.health import Health, health_without_the_ledger, read_health
from consistencia_assets.tracking.layers.layer import gaps_of
from consistencia_assets.tracking.runs.failures import recent_failures
from consistencia_assets.tracking.runs.sources import source_rows

# How many of one run's RFCs get a line with their error.
_MOST_ERRORS = 20


def status_command(as_json: bool) -> int:
    """Prints the health, what is acknowledged or quarantined, and recent errors. It returns the exit code."""
    settings, project = load_configuration()
    with watched_systems(settings, project) as systems:
        try:
            health = read_health(systems, project.layers)
            doubt = health.doubt
            acknowledged = gaps_of(systems, project.layers).acknowledgements()
            too_large = [
                {"layer": layer.name, "rfc": rfc} for layer in project.layers for rfc in layer.too_large(systems)
            ]
            quarantine = {layer.name: files for layer in project.layers if (files := layer.in_quarantine(systems))}
            # This refreshes the dashboards' views if CONSISTENCIA_NOW has changed since they were made.
            follow_the_clock(systems, project.layers)
            error_texts = _full_error_texts(systems, health, can_read_the_ledger=True)
        except SystemFault as fault:
            # The ledgers cannot be read. What the state directory knows of the sources is then what matters most.
            health, doubt, acknowledged = health_without_the_ledger(settings, project.layers), full_text(fault), []
            error_texts = _full_error_texts(systems, health, can_read_the_ledger=False)
            too_large, quarantine = [], {}

    sources = source_rows(health.sources)
    if as_json:
        layers = {
            layer_health.layer.name: {**layer_health.summary, **layer_health.row()} for layer_health in health.layers
        }
        left_out = {"quarantine": quarantine, "too_large": too_large}
        print_json({"layers": layers, "sources": sources, "acknowledged": acknowledged, **left_out})
    else:
        print_table("Layers", [layer.row() for layer in health.layers], settings.timezone, len(health.layers))
        print_table("Sources", [{"source": name, **source} for name, source in sources.items()], settings.timezone)
        print_table("Acknowledged", acknowledged, settings.timezone, 50)
        for feed, files in quarantine.items():
            print_quarantine(feed, files, settings.timezone)
        print_table(
            "Not checked, since they are too large for max_requests in consistencia.yaml",
            too_large,
            settings.timezone,
            50,
        )
    for layer_health in health.layers:
        if keyless := layer_health.summary.get("no_key"):
            rows = count_of(keyless, "row")
            note(f"{layer_health.layer.name} has {rows} with no key. That is a finding, but opens no gap.")
    for text in error_texts:
        note(settings.redact(text))
    if doubt:
        # The sentence that points to this command is of no use here.
        complain(settings.redact(doubt.replace(f" {SEE_STATUS}", "")))
    has_findings = bool(quarantine) or any(layer.has_findings for layer in health.layers)
    return exit_code(missing=has_findings, in_doubt=bool(doubt))


def _full_error_texts(systems: Systems, health: Health, *, can_read_the_ledger: bool) -> list[str]:
    """A line with the full text of each recent error. Alerts and Dagster have only our own words, and point here."""
    latest_failures = [layer_health.failures[-1] for layer_health in health.layers if layer_health.failures]
    # `record.error` has only our own words, and the health shows it already. `record.full_error`, which is the ledger's
    # column `error`, adds the foreign text.
    texts = [
        f"The last run of {record.layer} failed: {record.full_error}"
        for record in latest_failures
        if record.full_error != record.error
    ]
    for record in recent_failures(systems, can_read_the_ledger=can_read_the_ledger):
        run = f"A run of {record.layer} at {show(record.run_at, systems.settings.timezone)}"
        # `attempt` identifies a failure, so that one which has a line above does not get a second.
        if record.failed and record.attempt not in [run.attempt for run in latest_failures]:
            texts.append(f"{run} failed: {record.full_error}")
        uncompared = [row for row in record.details.not_compared if row["error"]]
        texts += [f"{run} could not compare {row['rfc']}: {row['error']}" for row in uncompared[:_MOST_ERRORS]]
        if len(uncompared) > _MOST_ERRORS:
            texts.append(f"{run} could not compare {count_of(len(uncompared) - _MOST_ERRORS, 'more RFC')}.")
    return texts
