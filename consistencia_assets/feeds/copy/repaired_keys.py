"""The record of what proofs have mended: keys and the names of columns, and never a value."""

from collections import Counter
from collections.abc import Sequence
from datetime import datetime

from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.copy.notices import listed
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.tracking.ledgers import in_report
from consistencia_assets.tracking.runs.record import Notice
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.adoption import adopt
from consistencia_assets.warehouse.interface import Column, Insert, Schema
from consistencia_assets.warehouse.published import as_declared, is_adopted
from consistencia_assets.warehouse.publishing import insert
from consistencia_assets.warehouse.report import STAMP

MENDED = Schema(
    "feed_mended",
    (
        c.RUN_ID,
        c.RUN_AT,
        Column("feed", "STRING", "The feed's name.", required=True),
        Column("record_key", "STRING", "The key, as a JSON array if it is composite.", required=True),
        Column("kind", "STRING", "What was wrong: missing, different, duplicated or surplus.", required=True),
        Column("column_names", "STRING", "For `different`, the columns, with commas between them."),
    ),
    "A row per key that a feed's proof mended in its copy. It is written in the same transaction.",
    key=("run_id", "feed", "record_key", "kind"),
    partitioned_by="run_at",
    clustered_by=("feed",),
    expires=True,
)


def record_mended(work: WorkArea, feed: str, changed_keys: Sql, already_told: int) -> tuple[list[Insert], list[Notice]]:
    """From the engine's `findings`. `already_told` counts the deleted rows that an earlier alert was about."""
    if not (keys := work.naming(changed_keys=changed_keys).build("feeds/copy/repaired_keys.sql")):
        return [], []
    adopt(work.systems, [MENDED])
    inserts = [insert(work, "mended", MENDED, stamped=STAMP)]
    if keys - already_told < work.systems.settings.alert_min:
        return inserts, []
    kinds, columns = Counter[str](), Counter[str]()
    for row in work.select("mended_by_kind", "SELECT kind, column_names, COUNT(*) AS n FROM {mended} GROUP BY 1, 2"):
        kinds[row["kind"]] += row["n"]
        columns.update(dict.fromkeys(row["column_names"].split(", ") if row["column_names"] else (), row["n"]))
    details = [f"By kind: {_most_first(kinds)}.", *([f"By column: {_most_first(columns)}."] if columns else [])]
    step = f"see why the loads missed them. The keys: consistencia investigate --layer {feed} --mended"
    return inserts, [Notice(headline=f"a proof mended {count_of(keys, 'row')}", details=tuple(details), step=step)]


def gather_mended(work: WorkArea, feeds: Sequence[str], since: datetime) -> int:
    """Fills the work table that has MENDED's name, with what is stored of those feeds."""
    if not is_adopted(work.systems, MENDED):
        return work.load(MENDED, [])
    text = f"SELECT {as_declared(MENDED)} FROM {{stored}} WHERE feed IN UNNEST(@feeds) AND run_at >= @since"
    named = work.naming(stored=in_report(work.systems.settings, MENDED)).given(feeds=list(feeds), since=since)
    return named.build_from(MENDED.name, text)


def _most_first(counts: Counter[str]) -> str:
    return listed([f"{name} ({count:,})" for name, count in counts.most_common()])
