"""The command `ack`, which acknowledges gaps or quarantined files, or takes an acknowledgement back."""

from consistencia_assets.cli.launching import watched_launcher
from consistencia_assets.cli.printing import say
from consistencia_assets.cli.watching import load_configuration, watched_systems
from consistencia_assets.core.foreign import in_full
from consistencia_assets.defs.jobs.ack_job import AckConfig
from consistencia_assets.project.acknowledge import what_it_covers
from consistencia_assets.tracking.layers.acknowledged import Covered


def ack_command(config: AckConfig) -> None:
    """Runs the job `ack`, and prints what it covered."""
    settings, project = load_configuration()
    request = config.request(project)
    # A mistaken request is refused here, before there is a Dagster run that would show as failed.
    with watched_systems(settings, project) as systems:
        what_it_covers(systems, project, request)
    outcomes: list[Covered] = []
    with watched_launcher(settings, project) as launcher:
        # Keys and groups are values from the data, so `unstored` keeps them out of the config that Dagster stores.
        launcher.run_job("ack", config, outcomes.append, unstored=["record_keys", "groups"])
    [covered] = outcomes
    say(in_full(request.describe(covered)), "bold")
