"""What `consistencia investigate` shows of feeds: what proofs repaired, what is quarantined, and which checks fail."""

from collections.abc import Sequence
from datetime import datetime
from pathlib import Path

from consistencia_assets.cli.printing import print_table, say
from consistencia_assets.cli.watching import load_configuration, watched_systems
from consistencia_assets.core.display import Block, Line, TitledTable
from consistencia_assets.core.errors import BadRequest, Refused, describe
from consistencia_assets.core.text import count_of, join_with_and
from consistencia_assets.core.times import EPOCH, parse_time
from consistencia_assets.feeds.copy.checks import Check
from consistencia_assets.feeds.copy.position import read_position
from consistencia_assets.feeds.copy.repaired_keys import REPAIRED_KEYS, gather_repaired_keys
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.investigation.sections import Description
from consistencia_assets.tracking.layers.quarantined_files import describe_quarantines, files_in_quarantine
from consistencia_assets.warehouse.export import export, require_exportable
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import Fragment, sql
from consistencia_assets.warehouse.work import temporary_work

# The number of rows in each table that is printed.
_SHOWN = 20
# A row for each proof, kind of finding and set of columns, with the number of keys that were repaired.
_BY_PROOF = """
SELECT run_at, feed, kind, column_names, COUNT(*) AS keys FROM {{ repaired }}
GROUP BY 1, 2, 3, 4 ORDER BY run_at DESC, keys DESC LIMIT {{ limit }}"""
# A row for each repaired key. Sorting by length first puts keys that are numbers in their numeric order.
_LATEST_KEYS = """
SELECT feed, record_key AS key, kind, column_names FROM {{ repaired }}
ORDER BY run_at DESC, LENGTH(record_key), record_key LIMIT {{ limit }}"""
# A row for each feed and kind of finding, with the number of keys that were repaired up to a time.
_BY_KIND = """
SELECT feed, kind, COUNT(*) AS keys FROM {{ repaired }} WHERE run_at <= {{ until }}
GROUP BY 1, 2 ORDER BY feed, keys DESC, kind"""


def mended_command(layer: str | None, since: str | None, out: Path | None, *, has_other_options: bool) -> None:
    """`investigate --mended`: prints the keys that proofs have repaired, and writes them all to `out` if it is given.

    `layer` and `since` are as they were typed, and None means no limit. `has_other_options` says that some option was
    given which does not go with --mended.
    """
    settings, project = load_configuration()
    named = project.feeds if layer is None else [project.named(layer)]
    if not (feeds := [feed.name for feed in project.feeds_among(named)]):
        raise BadRequest("--mended is for feeds, and no feed is asked for.")
    if has_other_options:
        raise BadRequest("--mended goes only with --layer, --since and --out.")
    if out:
        require_exportable(out)
    with watched_systems(settings, project) as systems, temporary_work(systems.warehouse) as work:
        timezone = settings.timezone
        repaired = gather_repaired_keys(systems, work, feeds, EPOCH if since is None else parse_time(since, timezone))
        keys, limit = repaired.row_count, Fragment(str(_SHOWN))
        say(f"Proofs have mended {count_of(keys, 'key')}.", "bold")
        print_table("The latest proofs", work.rows(sql(_BY_PROOF, repaired=repaired, limit=limit)), timezone, _SHOWN)
        print_table(
            "Some of the latest keys", work.rows(sql(_LATEST_KEYS, repaired=repaired, limit=limit)), timezone, _SHOWN
        )
        if out:
            export(out, "mended", REPAIRED_KEYS.arrow, work.batches(repaired))
            say(f"Wrote {count_of(keys, 'row')} to {out}.")
        elif keys:
            say()
            say("--out FILE.csv has them all.")


def count_mended(systems: Systems, feeds: Sequence[Feed], since: datetime, until: datetime) -> list[Row]:
    """A row with feed, kind and keys for each kind of finding that the feeds' proofs repaired in the period."""
    if not feeds:
        return []
    with temporary_work(systems.warehouse) as work:
        repaired = gather_repaired_keys(systems, work, [feed.name for feed in feeds], since)
        return work.rows(sql(_BY_KIND, repaired=repaired, until=until)) if repaired.row_count else []


def describe_quarantined_files(systems: Systems, feeds: Sequence[Feed]) -> Description:
    """Names the quarantined files that nobody has acknowledged, and says what to do about them."""
    by_feed = files_in_quarantine(systems, feeds)
    steps = [
        f"Next, for {feed}: ask for corrected files, or: consistencia ack [ID]... --layer {feed} --reason TEXT"
        for feed in by_feed
    ]
    if steps:
        steps.append("`consistencia status` says why each file is in the quarantine, and who sent it.")
    return Description([Line(sentence, "bold") for sentence in describe_quarantines(by_feed)], next_steps=steps)


def describe_failing_checks(systems: Systems, feeds: Sequence[Feed]) -> Description:
    """Names the checks that failed at their feeds' last load or proof, with the keys of a few rows that fail now."""
    failing = [(feed, counts) for feed in feeds if (counts := feed.failing_checks(systems))]
    if not failing:
        return Description([])
    sections = []
    for feed, counts in failing:
        # The feed's position also stores the columns of its key.
        key = read_position(systems.warehouse, feed.copy.target).key
        for check in feed.copy.checks:
            if rows := counts.get(check.name):
                title = f"{feed.name}: the check {check.name} fails for {count_of(rows, 'row')}"
                sections.append(_failing_keys(systems, check, key, title, rows))
    feed_names = join_with_and([feed.name for feed, _ in failing])
    conclusion = f"{count_of(len(sections), 'check fails', 'checks fail')} on the rows of {feed_names}."
    return Description([Line(conclusion, "bold")], sections=sections)


def _failing_keys(systems: Systems, check: Check, key: Sequence[str], title: str, rows: int) -> Block:
    """The title with some of the failing rows' keys, or with why they cannot be listed. `key` has the key's columns."""
    if not key:
        return f"{title}. The feed has no key by which to list them."
    try:
        keys = check.some_failing_keys(systems, key, _SHOWN)
    except Refused as refusal:
        return f"{title}. They cannot be listed now. {describe(refusal)}"
    if not keys:
        return f"{title}. No row fails it now."
    # A key is no quantity, so it is made a text, which gets no commas between its thousands.
    shown = [{name: str(value) if type(value) is int else value for name, value in row.items()} for row in keys]
    return TitledTable(title, shown, _SHOWN, more=max(0, rows - _SHOWN) if len(keys) == _SHOWN else 0)
