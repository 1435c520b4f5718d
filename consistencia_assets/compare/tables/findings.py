"""Lists and counts the findings of a comparison of two tables.

A *mismatch* is anything that is wrong with a key. It is a finding unless the key is *pending*, which means that its row
changed too recently to be judged.
"""

from collections.abc import Iterable
from dataclasses import dataclass

import pyarrow as pa

from consistencia_assets.compare.key import Key
from consistencia_assets.compare.sides import Lookup, SecondLook
from consistencia_assets.compare.tables.counts import KINDS
from consistencia_assets.compare.tables.pending import Pending
from consistencia_assets.warehouse.interface import Column, Row, Schema, WorkTable
from consistencia_assets.warehouse.sql import Relation, sql_file
from consistencia_assets.warehouse.work import WorkArea

FINDINGS = Schema(
    "findings",
    (
        Column("record_key", "STRING", "The key, as a JSON array if it is composite."),
        Column("kind", "STRING", f"One of: {', '.join(KINDS)}.", required=True),
        Column("column_name", "STRING", "For `different`, the column, as the source names it."),
        Column("expected", "STRING", "The source's value. For `duplicated` and `no_key`, its number of such rows."),
        Column("found", "STRING", "Likewise, the target's."),
        Column("group_name", "STRING", "The row's value of `group_by`."),
    ),
)
# The columns of a finding that are published and exported, which is all but `group_name`.
SHOWN = Schema("findings", FINDINGS.columns[:-1])
# More findings than this are exported in no set order, since sorting would hold them all in memory.
_MOST_SORTED = 100_000


@dataclass(frozen=True)
class ListedFindings:
    """The findings of a comparison, and what became of each suspect."""

    # A row for each finding, with the columns of FINDINGS.
    findings: WorkTable
    # The mismatches of rows that are still changing, for the next run. None if there was no second look or no `settle`.
    unsettled: WorkTable | None
    # How many keys have a finding of each kind (for `no_key`, how many rows), and how many differ in each column.
    kinds: dict[str, int]
    by_column: dict[str, int]
    # For each outcome of a suspect, a row with its `keys`, `source_rows` and `target_rows`. The outcomes are `judged`,
    # `pending`, `no_key` (NULL in the key), and `changed_during_run`: the key was deleted or left the window after
    # the first pass, and was not seen to match.
    outcomes: dict[str, Row]


def empty_listing(work: WorkArea) -> ListedFindings:
    """The result for a comparison that has no suspect: an empty table of findings, and counts of zero."""
    return ListedFindings(work.load(FINDINGS, []), None, dict.fromkeys(KINDS, 0), {}, {})


def list_findings(
    work: WorkArea,
    key: Key,
    suspects: Relation,
    second_look: SecondLook[Lookup],
    mismatches: Relation,
    pending: Pending | None,
    *,
    show_values: bool,
) -> ListedFindings:
    """Stores the findings and counts them: each mismatch whose key is not pending, and each suspect with a NULL key."""
    pending_keys = pending.keys if pending else None
    query = sql_file(
        "compare/tables/findings.sql",
        key=key,
        suspects=suspects,
        mismatches=mismatches,
        source=second_look.lookup.source,
        target=second_look.lookup.target,
        pending_keys=pending_keys,
        show_values=show_values,
    )
    findings = work.build(FINDINGS.name, query)
    counting = sql_file(
        "compare/tables/counts.sql",
        key=key,
        findings=findings,
        suspects=suspects,
        verdicts=second_look.verdicts,
        differences=second_look.differences,
        pending_keys=pending_keys,
    )
    kinds, by_column, outcomes = dict.fromkeys(KINDS, 0), {}, {}
    # Each row counts one of three things: the suspects with an outcome, the keys that differ in a column, or the keys
    # with a kind of finding.
    for row in work.rows(counting):
        if row["outcome"]:
            outcomes[row["outcome"]] = row
        elif row["column_name"] is not None:
            by_column[row["column_name"]] = row["keys"]
        else:
            kinds[row["kind"]] = row["keys"]
    if keyless := outcomes.get("no_key"):
        kinds["no_key"] = keyless["source_rows"] + keyless["target_rows"]
    return ListedFindings(findings, pending.unsettled if pending else None, kinds, by_column, outcomes)


def sample_findings(work: WorkArea, findings: WorkTable) -> list[Row]:
    """The first few findings of each kind, for the terminal."""
    return work.rows(sql_file("compare/tables/sample.sql", findings=findings))


def findings_to_export(work: WorkArea, findings: WorkTable) -> Iterable[pa.RecordBatch]:
    """Every finding with the columns of SHOWN, in the order of kind, key and column if a person could read them all."""
    batches = (batch.select(SHOWN.names) for batch in work.batches(findings))
    if not 0 < findings.row_count <= _MOST_SORTED:
        return batches
    order = [(name, "ascending") for name in ("kind", "record_key", "column_name")]
    return list(pa.Table.from_batches(batches).sort_by(order).to_batches())


def count_by_group(work: WorkArea, findings: WorkTable) -> list[Row]:
    """The groups that have the most keys with a finding, as rows with `group` and `keys`."""
    return work.rows(sql_file("compare/tables/by_group.sql", findings=findings))
