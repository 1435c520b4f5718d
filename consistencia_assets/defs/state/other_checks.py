"""Names the failed checks that `health` does not sum up, so that its text never contradicts a layer's page."""

import dagster as dg

from consistencia_assets.defs.assets.keys import result_key
from consistencia_assets.defs.assets.side_assets import table_key
from consistencia_assets.defs.state.pages import Pages
from consistencia_assets.project.project import Project
from consistencia_assets.tracking.health import Health


def other_failed_checks(found: Health, project: Project, pages: Pages) -> tuple[list[str], list[str]]:
    """The names of the urgent ones and of those that only warn, each with its layer.

    They are the checks that only one kind of layer has, and those that the user has declared for a feed's table.
    """
    # Every check of a layer fails while it has no current result, and `health` tells of that in its own words.
    with_results = [health.layer for health in found.layers if health.last_run and not health.last_run.failed]
    owners = {
        dg.AssetCheckKey(result_key(layer), check.name): layer for layer in with_results for check in layer.checks.extra
    }
    for feed in project.feeds:
        owners |= {dg.AssetCheckKey(table_key(feed), check.name): feed for check in feed.copy.checks}
    shown = pages.shown_checks(owners)
    urgent: list[str] = []
    warnings: list[str] = []
    for key, layer in owners.items():
        if (check := shown.get(key)) and not check.passed:
            is_urgent = check.severity == dg.AssetCheckSeverity.ERROR
            (urgent if is_urgent else warnings).append(f"`{key.name}` of `{layer.name}`")
    return urgent, warnings
