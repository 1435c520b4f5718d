"""Queries on acknowledgements, by which a person accepts a gap, or a whole group, so that it stops raising alarms.

A request is one use of the command `ack`. It may name many gaps, and the ledger gets a row for each of them.
"""

from collections.abc import Sequence

from consistencia_assets.tracking.gaps.column_lists import HAS_NEW_DAMAGE, latest_columns
from consistencia_assets.tracking.gaps.stored import GapLedgers
from consistencia_assets.warehouse.clock import Clock
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.sql import Relation, sql_file


def latest_acknowledgements(acknowledgements: Relation) -> Query:
    """The ledger's last row for each gap and each group. It may be one that undoes an acknowledgement."""
    return sql_file("tracking/gaps/latest_acknowledgements.sql", acknowledgements=acknowledgements)


def judged_acknowledgements(ledgers: GapLedgers) -> Query:
    """The last acknowledgement of each gap and group, with the further column `has_new_damage`.

    That column says whether the gap now differs in a column that its acknowledgement does not cover.
    """
    return sql_file(
        "tracking/gaps/judged_acknowledgements.sql",
        latest=latest_acknowledgements(ledgers.acknowledgements),
        sightings=ledgers.sightings,
        latest_columns=latest_columns,
        has_new_damage=HAS_NEW_DAMAGE,
    )


def acknowledgements_in_force(ledgers: GapLedgers, closures: Relation, layers: Sequence[str], clock: Clock) -> Query:
    """A row for each acknowledged group of the layers, and one for the open gaps that each request covers."""
    judged = judged_acknowledgements(ledgers)
    return sql_file("tracking/gaps/acknowledged.sql", judged=judged, closures=closures, layers=layers, now=clock.now)
