"""The asset checks of a feed's table: those that the user declared, and the one on a mail feed's quarantine."""

import dagster as dg

from consistencia_assets.core.text import count_of
from consistencia_assets.defs.checks.checks import result
from consistencia_assets.feeds.copy.checks import Check
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.feeds.results import Checked, Loaded

_QUARANTINE_CHECK = "nothing_newly_quarantined"


def specs(feed: Feed, table: dg.AssetKey) -> list[dg.AssetCheckSpec]:
    """The checks of the feed's table, whose asset is `table`."""
    descriptions = {check.name: check.description for check in feed.copy.checks}
    if feed.has_quarantine:
        descriptions[_QUARANTINE_CHECK] = "No row or file is in the quarantine, unless it is acknowledged."
    return [dg.AssetCheckSpec(name, asset=table, description=text) for name, text in descriptions.items()]


def results(feed: Feed, loaded: Loaded, prefix: str) -> list[dg.AssetCheckResult]:
    """The result of each check, from what a load counted. `prefix` goes before the names of our jobs."""
    found = [_declared_check_result(feed, check, loaded.checks[check.name]) for check in feed.copy.checks]
    if feed.has_quarantine:
        found.append(quarantine_result(feed, loaded, prefix))
    return found


def _declared_check_result(feed: Feed, check: Check, checked: Checked) -> dg.AssetCheckResult:
    """A declared check only warns, since the copy is still true to its source. So does one that could not be run."""
    if cause := checked["error"]:
        advice = f"It could not be run. Not urgent: the table is loaded. {cause}"
        return result(check.name, 0, advice, is_urgent=False, passed=False)
    if not (failing := checked["failing"]):
        return result(check.name, 0, check.description, is_urgent=False)
    advice = (
        f"It fails for {count_of(failing, 'live row')}. Not urgent for the copy, which has them as the source does."
        " Next: correct them in the source, or the check in consistencia.yaml."
        f" `consistencia investigate --layer {feed.name}` lists a few of the keys."
    )
    return result(check.name, failing, advice, is_urgent=False)


def quarantine_result(feed: Feed, loaded: Loaded, prefix: str) -> dg.AssetCheckResult:
    """Fails while the quarantine has any unacknowledged row or file, however old, and lists the files."""
    advice = "No row or file is in the quarantine, unless it is acknowledged."
    if loaded.quarantined:
        advice = (
            f"The quarantine has {loaded.quarantined:,} of the rows or files, so the copy lacks them. Next: ask the"
            f" sender for a corrected file, or launch the job `{prefix}ack` with `layer: {feed.name}`."
        )
    return result(_QUARANTINE_CHECK, loaded.quarantined, advice, loaded.in_quarantine)
