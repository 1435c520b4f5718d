"""The first pass: one query over both sides, which finds the suspects and accounts for every other row."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass

from consistencia_assets.compare.coverage import SIDES, SideName, Tally
from consistencia_assets.compare.key import Key
from consistencia_assets.warehouse.interface import Query, WorkTable
from consistencia_assets.warehouse.sql import Relation, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

# Up to this many rows of the first pass are summed in Python, which spares BigQuery a job.
_MOST_ROWS_SUMMED_HERE = 10_000


@dataclass(frozen=True)
class SideRead:
    """One side's rows for the first pass."""

    # The rows as they were read. The first pass only counts these, to show that none got lost on the way to `signed`.
    rows: Relation
    # The same rows with the key's columns, a `signature` (see `Values.signed`) and perhaps a `version`.
    signed: Relation


@dataclass(frozen=True, kw_only=True)
class FirstRead:
    """Both sides' rows for the first pass. A subclass adds whatever else its sides need again later in the run."""

    source: SideRead
    target: SideRead
    # Whether the signed rows also have `set_aside`, which is the reason why a row is not judged, or NULL.
    sets_rows_aside: bool = False
    # The result of `repeated_keys` for the target. Give it only if the source has each key once, no key has a NULL and
    # no row is set aside. The sides are then joined, which takes half as long as grouping them.
    repeated_target_keys: Relation | None = None


@dataclass(frozen=True)
class FirstPass:
    # A row for each suspect: the key's columns, `source_rows` and `target_rows`.
    suspects: Query
    # For each side, how many of its rows had each outcome: `matched`, `suspect`, or a reason for setting a row aside.
    # `read` is a separate count of all the side's rows, to which the others must add up.
    rows_by_outcome: Mapping[SideName, Mapping[str, int]]

    @property
    def has_suspects(self) -> bool:
        return any(outcomes.get("suspect") for outcomes in self.rows_by_outcome.values())


def run_first_pass(work: WorkArea, key: Key, read: FirstRead, *, has_versions: bool) -> FirstPass:
    """Finds the suspects. Raises InvalidFindings unless every row that was read has exactly one outcome."""
    query = sql_file(
        "compare/first_pass.sql",
        key=key,
        source=read.source,
        target=read.target,
        sets_rows_aside=read.sets_rows_aside,
        has_versions=has_versions,
        joined=_join_by_key(key, read, has_versions=has_versions),
    )
    table = work.build("first_pass", query)
    rows_by_outcome = _sum_by_outcome(work, table)
    for side, outcomes in rows_by_outcome.items():
        set_aside = {reason: rows for reason, rows in outcomes.items() if reason not in ("read", "matched", "suspect")}
        judged = outcomes.get("matched", 0) + outcomes.get("suspect", 0)
        Tally(read=outcomes["read"], judged=judged, set_aside=set_aside).require_sum(f"the {side}'s rows")
    suspects = "SELECT {{ key.columns }}, source_rows, target_rows FROM {{ table }} WHERE outcome = 'suspect'"
    return FirstPass(sql(suspects, key=key, table=table), rows_by_outcome)


def repeated_keys(key: Key, target_rows: Relation) -> Query:
    """A row for each key that these rows of the target have more than once, with their number in `target_rows`."""
    template = (
        "SELECT {{ key.columns }}, COUNT(*) AS target_rows FROM {{ rows }} GROUP BY {{ key.columns }}"
        " HAVING COUNT(*) > 1"
    )
    return sql(template, key=key, rows=target_rows)


def _join_by_key(key: Key, read: FirstRead, *, has_versions: bool) -> Query | None:
    """Both sides joined by key. None means that they must be grouped."""
    if read.repeated_target_keys is None:
        return None
    return sql_file(
        "compare/first_pass_joined.sql",
        key=key,
        source=read.source.signed,
        target=read.target.signed,
        repeated=read.repeated_target_keys,
        has_versions=has_versions,
    )


def _sum_by_outcome(work: WorkArea, first_pass: WorkTable) -> dict[SideName, dict[str, int]]:
    if first_pass.row_count <= _MOST_ROWS_SUMMED_HERE:
        rows = list(work.read(first_pass))
    else:
        rows = work.rows(sql_file("compare/first_pass_totals.sql", first_pass=first_pass))
    totals: dict[SideName, dict[str, int]] = {side: defaultdict(int) for side in SIDES}
    for row in rows:
        for side in SIDES:
            totals[side][row["outcome"]] += row[f"{side}_rows"]
    return {side: dict(outcomes) for side, outcomes in totals.items()}
