"""`consistencia ack`."""

from consistencia_assets.cli.launching import watched_launcher
from consistencia_assets.cli.printing import say
from consistencia_assets.cli.watching import configured, watched_systems
from consistencia_assets.core.text import count_of
from consistencia_assets.defs.jobs.ack_job import AckConfig
from consistencia_assets.feeds.mail.quarantine import GAP_ID_PREFIX
from consistencia_assets.project.acknowledge import what_it_covers
from consistencia_assets.warehouse.interface import Row


def ack_command(config: AckConfig) -> None:
    settings, project = configured()
    request = config.request(project)
    # A mistake is refused here, and so leaves no failed run.
    with watched_systems(settings, project) as systems:
        what_it_covers(systems, project, request)
    outcomes: list[list[Row]] = []
    with watched_launcher(settings, project) as launcher:
        launcher.run_job("ack", config, outcomes.append, unstored=["record_keys", "rfcs"])
    [rows] = outcomes
    layers, clients = (", ".join(sorted({row[name] or "" for row in rows})) for name in ("layer", "rfc"))
    files = sum(str(row["gap_id"]).startswith(GAP_ID_PREFIX) for row in rows)
    named = [f"{len(rows) - files:,} gap(s)"] if len(rows) > files else []
    named += [count_of(files, "quarantined file")] if files else []
    what = " and ".join(named) if rows[0]["gap_id"] else f"every gap of {clients}, later ones too,"
    if request.undo:
        say(f"Took back the acknowledgement of {what} in {layers}.", "bold")
    else:
        until = f"through {request.until}" if request.until else "until it is undone"
        say(f"{request.by} acknowledged {what} in {layers}, {until}.", "bold")
