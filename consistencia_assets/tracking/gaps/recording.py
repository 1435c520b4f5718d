"""Turns what a run or a lookup observed into rows of the ledgers, which open, change and close gaps.

Three ledgers take them: the sightings, the closures and the rounds. A round is one row which says that a run saw the
same gaps as the run before it, so that an unchanged gap needs no new sighting.
"""

from dataclasses import dataclass, replace
from typing import Literal

from consistencia_assets.core.run import Run
from consistencia_assets.core.times import local_date, start_of_day
from consistencia_assets.tracking.gaps.column_lists import HAS_NEW_DAMAGE
from consistencia_assets.tracking.gaps.counts import OpenGaps
from consistencia_assets.tracking.gaps.derivation import gap_marks
from consistencia_assets.tracking.gaps.format_2 import (
    HAS_INCOMPLETE_ACKNOWLEDGEMENT,
    complete_acknowledgements,
    gaps_to_complete,
)
from consistencia_assets.tracking.gaps.states import Gaps
from consistencia_assets.tracking.ledgers import ACKNOWLEDGEMENTS, CLOSURES, ROUNDS, SIGHTINGS
from consistencia_assets.warehouse.interface import Insert, Query, Row, Schema, WorkTable
from consistencia_assets.warehouse.publishing import stamp
from consistencia_assets.warehouse.sql import Relation, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

# "look" is a lookup of open gaps outside a run, as by `verify`. It can close a gap, but adds no day to a gap's age.
Origin = Literal["run", "look"]

# Up to this many new rows, reading them to learn which ledgers they are for is quicker than an insert of no rows.
_MOST_ROWS_READ = 1000


@dataclass(frozen=True)
class Observation:
    """What one run, or one lookup outside a run, learnt about the gaps of one layer."""

    layer: str
    run: Run
    # The keys that it found missing or wrong, with the columns of SEEN_GAPS in schemas.py.
    seen: WorkTable
    # The open gaps that it looked up by key, with the columns of GAP_EVIDENCE. A row with `evidencia` closes its gap.
    lookups: WorkTable


def gap_inserts(
    work: WorkArea, gaps: Gaps, open_gaps: WorkTable, observed: Observation, origin: Origin, *, is_news: bool
) -> list[Insert]:
    """The inserts that record the observation. The caller appends them in one transaction.

    The ledgers may have changed since the observation was made. So the caller holds `ledger_lock`, and has built
    `open_gaps` with `Gaps.build_open` under that lock.

    `is_news` means that the run adds rows to its report. Such a run is always recorded. A lookup, or a run that only
    repeats the last one's findings, is recorded only if it changes the state of a gap.
    """
    dataset = gaps.systems.report_dataset

    def build_new_rows(open_gaps: WorkTable) -> WorkTable:
        return work.build("new_rows", _new_rows(gaps, open_gaps, observed, origin, is_news))

    if not open_gaps.row_count:
        # Nothing can close, and each gap that was seen is a new one, so there are only sightings to store.
        if not observed.seen.row_count:
            return []
        new_rows = build_new_rows(open_gaps)
        return [_insert_of(gaps, SIGHTINGS, new_rows, observed.run)] if new_rows.row_count else []

    closures, new_rows, incomplete = work.together(
        lambda: work.build("new_closures", _new_closures(gaps, open_gaps, observed)),
        lambda: build_new_rows(open_gaps),
        lambda: work.count(gaps_to_complete(open_gaps)),
    )
    inserts = [dataset.insert(CLOSURES, closures, constants=stamp(observed.run))] if closures.row_count else []
    if incomplete:
        # An acknowledgement names the wrong columns that it covers, but one of format 2 names none. To complete it is
        # to store it with its columns. The new rows depend on those columns, so they are then made again.
        acknowledgements, completed_gaps = complete_acknowledgements(work, gaps, open_gaps)
        inserts.append(dataset.insert(ACKNOWLEDGEMENTS, acknowledgements))
        new_rows = build_new_rows(completed_gaps)
    return inserts + [_insert_of(gaps, ledger, new_rows, observed.run) for ledger in _ledgers_of(work, new_rows)]


def count_left_open(work: WorkArea, gaps: Gaps, open_gaps: WorkTable, observed: Observation) -> OpenGaps:
    """Counts the gaps that are open once the observation is applied to `open_gaps`. It writes to no ledger."""

    def count(open_gaps: WorkTable) -> Row:
        query = sql_file(
            "tracking/gaps/left_open.sql",
            open_gaps=open_gaps,
            seen=observed.seen,
            lookups=observed.lookups,
            in_force=gaps.acknowledgements_in_force() if gaps.ledgers.has_acknowledgements else None,
            has_new_damage=HAS_NEW_DAMAGE,
            has_incomplete_acknowledgement=HAS_INCOMPLETE_ACKNOWLEDGEMENT,
        )
        return work.rows(query)[0]

    counts = count(open_gaps)
    # An acknowledgement of format 2 names no columns, so it must be given them before it shows what it covers.
    if counts["incomplete_acknowledgements"]:
        _, completed_gaps = complete_acknowledgements(work, gaps, open_gaps)
        counts = count(completed_gaps)
    # Whether some gaps are acknowledged (`aceptados`), and an acknowledgement covers each of the run's findings.
    are_covered = bool(counts["aceptados"] and not counts["uncovered_findings"])
    return replace(OpenGaps.of([counts]), cover_the_findings=are_covered)


def _looked_up_only(open_gaps: Relation, observed: Observation) -> Query:
    """The open gaps that were looked up by key, and that are not among the findings."""
    path = "tracking/gaps/looked_up_only.sql"
    return sql_file(path, open_gaps=open_gaps, seen=observed.seen, lookups=observed.lookups)


def _new_closures(gaps: Gaps, open_gaps: Relation, observed: Observation) -> Query:
    """The rows for the ledger of closures."""
    looked_up = _looked_up_only(open_gaps, observed)
    return sql_file("tracking/gaps/new_closures.sql", looked_up=looked_up, run=observed.run, clock=gaps.clock)


def _new_rows(gaps: Gaps, open_gaps: Relation, observed: Observation, origin: Origin, is_news: bool) -> Query:
    """The rows for the ledgers of sightings and of rounds.

    One query makes both, so that they agree with each other even if another machine publishes meanwhile.
    """
    day = local_date(observed.run.run_at, observed.run.timezone)
    return sql_file(
        "tracking/gaps/new_rows.sql",
        seen=observed.seen,
        looked_up=_looked_up_only(open_gaps, observed),
        open_gaps=open_gaps,
        closures=gaps.closures(),
        marks=gap_marks(gaps.ledgers),
        sightings=gaps.ledgers.sightings,
        rounds=gaps.ledgers.rounds,
        layer=observed.layer,
        run=observed.run,
        day=day,
        start_of_day=start_of_day(day, observed.run.timezone),
        has_named_groups=bool(observed.run.groups),
        origin=origin,
        is_news=is_news,
        has_new_damage=HAS_NEW_DAMAGE,
        clock=gaps.clock,
    )


def _ledgers_of(work: WorkArea, new_rows: WorkTable) -> list[Schema]:
    """Which of the ledgers of sightings and of rounds may get some of the new rows."""
    if not new_rows.row_count:
        return []
    if new_rows.row_count > _MOST_ROWS_READ:
        return [SIGHTINGS, ROUNDS]
    names = set(work.column(new_rows, "ledger"))
    return [ledger for ledger in (SIGHTINGS, ROUNDS) if ledger.name in names]


def _insert_of(gaps: Gaps, ledger: Schema, new_rows: WorkTable, run: Run) -> Insert:
    """The insert of those new rows that are for this ledger."""
    rows = sql("SELECT * FROM {{ new_rows }} WHERE ledger = {{ name }}", new_rows=new_rows, name=ledger.name)
    return gaps.systems.report_dataset.insert(ledger, rows, constants=stamp(run))
