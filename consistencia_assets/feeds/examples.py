"""What Dagster shows of the rows that fail a feed's check, of its quarantine, and of what a proof has repaired."""

from collections.abc import Mapping, Sequence
from dataclasses import replace

from consistencia_assets.core.shown_keys import WHY_WITHHELD
from consistencia_assets.core.times import show
from consistencia_assets.feeds.copy.checks import Check
from consistencia_assets.feeds.copy.position import Position
from consistencia_assets.feeds.copy.repaired_keys import REPAIRED_KEYS
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.examples import examples_by_kind
from consistencia_assets.tracking.layers.examples import Examples
from consistencia_assets.tracking.layers.quarantine import quarantined_in
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import sql


def failing_rows(systems: Systems, feed: Feed, check: Check, position: Position) -> Examples:
    """The rows that the position has of those that fail the check. This runs no query."""
    state = position.checks[check.name]
    withheld = WHY_WITHHELD if state.get("withholds_keys") else None
    if not feed.copy.row_key:
        withheld = "The feed has no `key` by which to name a row, and the values of a row are not shown here."
    rows = state.get("examples", [])
    return Examples(rows=rows, title="A few of the rows", withheld=withheld, query=check.all_failing_rows(systems))


def quarantined_files(systems: Systems, by_feed: Mapping[str, Sequence[Row]]) -> Examples:
    """The mail and the lines of each feed's files, which are rows of `Layer.in_quarantine`. This runs no query."""
    rows = [
        {
            "feed": feed if len(by_feed) > 1 else None,
            "id and mail": _name_file(file, systems.settings.timezone),
            "lines": file["lines"],
            "fault": file["safe_error"],
        }
        for feed, files in by_feed.items()
        for file in files
    ]
    withheld = (
        "A file's name and its cells are not shown here, because they may be personal data. The query has them, and"
        " the mail's Message-ID, for all that was ever quarantined."
    )
    return Examples(rows=rows, title="In the quarantine", withheld=withheld, query=quarantined_in(systems, by_feed))


def _name_file(file: Row, timezone: str) -> str:
    """The file's id, and its mail's sender and time, in one cell, since an asset's page cuts off a wide table."""
    received = file["received_at"] and show(file["received_at"], timezone)
    return ", ".join(filter(None, [file["id"], file["sender"], received]))


def repaired_keys(systems: Systems, feed: Feed, run_id: str) -> Examples:
    """The kinds, the columns and a few of the keys that this proof has repaired."""
    if not feed.copy.row_key:
        return Examples(withheld="The feed has no `key`, so the proof replaced the whole copy, and can name no row.")
    # The table does not exist until a first key is repaired.
    if not systems.report_dataset.is_adopted(REPAIRED_KEYS):
        return Examples()
    query = sql(
        "SELECT record_key, kind, column_names FROM {{ repaired }} WHERE feed = {{ feed }} AND run_id = {{ run_id }}",
        repaired=systems.report_dataset.table(REPAIRED_KEYS),
        feed=feed.name,
        run_id=run_id,
    )
    wrong = sql("SELECT record_key, kind, REPLACE(column_names, ', ', ',') AS column_names FROM {{ rows }}", rows=query)
    examples = feed.examples_from(systems.warehouse.rows(examples_by_kind(wrong)))
    return replace(examples, title="A few of the mended keys", query=query)
