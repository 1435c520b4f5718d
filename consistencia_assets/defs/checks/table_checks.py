"""The asset checks of a feed's table: those that the user declared, and the one on a mail feed's quarantine."""

from collections.abc import Sequence

import dagster as dg

from consistencia_assets.core.text import count_of
from consistencia_assets.defs.checks.checks import result
from consistencia_assets.defs.display.what_is_wrong import examples_metadata
from consistencia_assets.feeds import examples
from consistencia_assets.feeds.copy.checks import Check
from consistencia_assets.feeds.copy.position import read_position
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.feeds.results import Checked, Loaded
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.runs.record import total
from consistencia_assets.warehouse.interface import Row

QUARANTINE_CHECK = "nothing_newly_quarantined"
_NOTHING_QUARANTINED = "No row or file is in the quarantine, unless it is acknowledged."


def specs(feed: Feed, table: dg.AssetKey) -> list[dg.AssetCheckSpec]:
    """The checks of the feed's table, whose asset is `table`."""
    descriptions = {check.name: check.description for check in feed.copy.checks}
    if feed.has_quarantine:
        descriptions[QUARANTINE_CHECK] = _NOTHING_QUARANTINED
    return [dg.AssetCheckSpec(name, asset=table, description=text) for name, text in descriptions.items()]


def results(feed: Feed, systems: Systems, loaded: Loaded, prefix: str) -> list[dg.AssetCheckResult]:
    """The result of each check, from what a load counted. `prefix` goes before the names of our jobs."""
    found = [_declared_check_result(feed, systems, check, loaded.checks[check.name]) for check in feed.copy.checks]
    if feed.has_quarantine:
        found.append(quarantine_result(feed, systems, loaded.in_quarantine, prefix))
    return found


def _declared_check_result(feed: Feed, systems: Systems, check: Check, checked: Checked) -> dg.AssetCheckResult:
    """A declared check only warns, since the copy is still true to its source. So does one that could not be run."""
    if cause := checked["error"]:
        advice = f"It could not be run. Not urgent: the table is loaded. {cause}"
        return result(check.name, 0, advice, is_urgent=False, passed=False)
    if not (failing := checked["failing"]):
        return result(check.name, 0, check.description, is_urgent=False)
    advice = (
        f"It fails for {count_of(failing, 'live row')}. Not urgent for the copy, which has them as the source does."
        " Next: correct them in the source, or the check in consistencia.yaml."
    )
    rows = examples.failing_rows(systems, feed, check, read_position(systems.warehouse, feed.copy.target))
    return result(check.name, failing, advice, shown=examples_metadata(systems, rows), is_urgent=False)


def quarantine_result(feed: Feed, systems: Systems, files: Sequence[Row], prefix: str) -> dg.AssetCheckResult:
    """Fails while the quarantine has any unacknowledged row or file, however old. `files` are those of `Loaded`."""
    if not (records := total(files, "records")):
        return result(QUARANTINE_CHECK, 0, _NOTHING_QUARANTINED)
    advice = (
        f"The quarantine has {count_of(records, 'row or whole file', 'rows or whole files')}, which the copy lacks."
        f" Next: ask the sender for a corrected file, or launch the job `{prefix}ack` with the file's id in"
        " `record_keys`."
    )
    shown = examples_metadata(systems, examples.quarantined_files(systems, {feed.name: files}))
    return result(QUARANTINE_CHECK, records, advice, shown=shown)
