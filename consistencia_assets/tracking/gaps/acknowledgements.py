"""Queries on acknowledgements, by which a person accepts a gap, or a whole group, so that it stops raising alarms.

A request is one use of the command `ack`. It may name many gaps, and the ledger gets a row for each of them.
"""

from collections.abc import Sequence

from consistencia_assets.core.shown_keys import FEW_KEYS
from consistencia_assets.tracking.gaps.column_lists import HAS_NEW_DAMAGE, latest_columns
from consistencia_assets.tracking.gaps.stored import GapLedgers
from consistencia_assets.warehouse.clock import Clock
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.sql import Relation, sql_file

# A quarantined file is acknowledged in the same ledger as a gap. Its `gap_id` there starts with this, and its `clave`
# is its id.
FILE_PREFIX = "quarantine:"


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


def each_in_force(ledgers: GapLedgers, closures: Relation, layers: Sequence[str], clock: Clock) -> Query:
    """The ledger's row for each gap, group and quarantined file of the layers whose acknowledgement is in force."""
    return sql_file(
        "tracking/gaps/acknowledgements_in_force.sql",
        judged=judged_acknowledgements(ledgers),
        closures=closures,
        layers=layers,
        now=clock.now,
    )


def summed_acknowledgements(in_force: Relation) -> Query:
    """A row for each acknowledged group, and one for the open gaps of each layer that each request covers."""
    return sql_file("tracking/gaps/acknowledged.sql", in_force=in_force)


def listed_acknowledgements(in_force: Relation) -> Query:
    """The rows of `in_force`, with only a few of each request's gaps, and with the number of all its `gaps`."""
    return sql_file(
        "tracking/gaps/acknowledgements_listed.sql", in_force=in_force, file_prefix=FILE_PREFIX, few=FEW_KEYS
    )
