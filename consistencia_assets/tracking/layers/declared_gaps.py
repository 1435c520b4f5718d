"""The gaps of a declared comparison or a feed: how their stored keys are parsed, and what a run observes of them."""

from collections.abc import Callable
from dataclasses import dataclass
from datetime import datetime

from consistencia_assets.compare.sides import Lookup, SecondLook
from consistencia_assets.compare.tables.plan import Plan
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.column_lists import LISTED_COLUMN
from consistencia_assets.tracking.layers.evidence import AbsentGaps, Evidence, find_evidence
from consistencia_assets.warehouse.interface import Query, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, sql_file
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class KeyedGaps:
    """A layer's open gaps, in the form in which the engine can look them up."""

    # Every open gap, with the columns of OPEN_GAPS.
    open: WorkTable
    # Those that were seen since the comparison's key columns last changed, with their keys in k0, k1 and so on.
    # Any other gap cannot be looked up, because with other key columns the same text names another row.
    keyed: Query


def with_key_columns(open_gaps: WorkTable, plan: Plan, key_in_use_since: datetime) -> KeyedGaps:
    """Parses each gap's `clave`, which is its key as one text, back into the key's columns.

    A gap that was last seen before `key_in_use_since` had other key columns, and is left out of `KeyedGaps.keyed`.
    """
    types = [Fragment("INT64" if rule.has_integer_keys else "STRING") for rule in plan.keys]
    parts = [(Fragment(str(position)), type_) for position, type_ in enumerate(types)]
    keyed = sql_file(
        "tracking/layers/keyed_gaps.sql", open_gaps=open_gaps, key=plan.key, parts=parts, since=key_in_use_since
    )
    return KeyedGaps(open_gaps, keyed)


def check_gaps(
    systems: Systems,
    work: WorkArea,
    layer: str,
    plan: Plan,
    gaps: KeyedGaps,
    second_look: SecondLook[Lookup],
    is_side_complete: Callable[[AbsentGaps], bool],
) -> Evidence:
    """What the second look shows of each of the layer's gaps that could be looked up.

    A key that has vanished from a side closes its gap as deleted. But a side that is being reloaded lacks keys too, so
    the gap closes only if `is_side_complete` says that the side does not look half loaded.
    """
    verdicts, differences = second_look.verdicts, second_look.differences
    return find_evidence(systems, work, layer, plan.key, gaps.keyed, verdicts, differences, is_side_complete)


def expire_unkeyed_gaps(work: WorkArea, gaps: KeyedGaps, evidence: WorkTable) -> WorkTable:
    """The evidence, with a further row that closes each gap which opened with other key columns."""
    query = sql_file("tracking/layers/expired.sql", open_gaps=gaps.open, keyed_gaps=gaps.keyed, evidence=evidence)
    return work.build("evidence_with_expired", query)


def gaps_still_wrong(plan: Plan, gaps: KeyedGaps, second_look: SecondLook[Lookup]) -> Query:
    """What is wrong now with the keys of the open gaps, as rows of record_key, kind, column_name and group_name."""
    return sql_file(
        "tracking/layers/still_wrong.sql",
        key=plan.key,
        gaps=gaps.keyed,
        verdicts=second_look.verdicts,
        differences=second_look.differences,
    )


def build_seen(work: WorkArea, findings: Relation, gaps: KeyedGaps | None) -> WorkTable:
    """The findings as the ledger of sightings takes them, with a row for each key and kind (SEEN_GAPS).

    `findings` has record_key, kind, column_name and group_name. A gap that is among `gaps` keeps its group.
    """
    open_gaps = gaps.open if gaps else None
    query = sql_file("tracking/layers/seen.sql", findings=findings, open_gaps=open_gaps, listed_column=LISTED_COLUMN)
    return work.build("seen", query)
