"""The command `ack`, which acknowledges gaps or quarantined files, or takes an acknowledgement back."""

from consistencia_assets.cli.launching import watched_launcher
from consistencia_assets.cli.printing import say
from consistencia_assets.cli.watching import load_configuration, watched_systems
from consistencia_assets.core.text import count_of
from consistencia_assets.defs.jobs.ack_job import AckConfig
from consistencia_assets.feeds.mail.quarantine import GAP_ID_PREFIX
from consistencia_assets.project.acknowledge import what_it_covers
from consistencia_assets.warehouse.interface import Row


def ack_command(config: AckConfig) -> None:
    """Runs the job `ack`, and prints what it covered."""
    settings, project = load_configuration()
    request = config.request(project)
    # A mistaken request is refused here, before there is a Dagster run that would show as failed.
    with watched_systems(settings, project) as systems:
        what_it_covers(systems, project, request)
    outcomes: list[list[Row]] = []
    with watched_launcher(settings, project) as launcher:
        # Keys and groups are values from the data, so `unstored` keeps them out of the config that Dagster stores.
        launcher.run_job("ack", config, outcomes.append, unstored=["record_keys", "groups"])
    [rows] = outcomes
    what, layers = _describe_coverage(rows), _list_distinct(rows, "layer")
    if request.undo:
        say(f"Took back the acknowledgement of {what} in {layers}.", "bold")
    else:
        until = f"through {request.until}" if request.until else "until it is undone"
        say(f"{request.by} acknowledged {what} in {layers}, {until}.", "bold")


def _describe_coverage(rows: list[Row]) -> str:
    """What the acknowledgements in these rows cover. A row has a gap's id or, if it covers all of a client, none."""
    if not rows[0]["gap_id"]:
        return f"every gap of {_list_distinct(rows, 'rfc')}, later ones too,"
    # A quarantined file is acknowledged as if it were a gap, under an id with this prefix.
    files = sum(str(row["gap_id"]).startswith(GAP_ID_PREFIX) for row in rows)
    parts = []
    if len(rows) > files:
        parts.append(f"{count_of(len(rows) - files, 'gap')}")
    if files:
        parts.append(count_of(files, "quarantined file"))
    return " and ".join(parts)


def _list_distinct(rows: list[Row], column: str) -> str:
    return ", ".join(sorted({row[column] or "" for row in rows}))
