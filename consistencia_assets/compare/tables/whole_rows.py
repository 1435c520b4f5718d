"""Compares two sides that have no key, as multisets: each row must be on both sides equally often.

A *leftover* is a row that one side has more often than the other, going by the rows' signatures. Two leftovers may
still be equal, as when they write one JSON value in two ways. So they are compared column by column before they count.
"""

from collections import Counter
from dataclasses import replace

from consistencia_assets.compare.coverage import SIDES, SideName
from consistencia_assets.compare.differences import find_differences
from consistencia_assets.compare.first_pass import FirstPass
from consistencia_assets.compare.key import Key
from consistencia_assets.compare.tables.accounting import count_findings
from consistencia_assets.compare.tables.counts import KINDS
from consistencia_assets.compare.tables.findings import FINDINGS, ListedFindings
from consistencia_assets.compare.tables.sides import TableFindings, TableSides
from consistencia_assets.core.errors import Refused
from consistencia_assets.warehouse.interface import Column, Expression, Schema, WorkTable
from consistencia_assets.warehouse.sql import Fragment, sql, sql_file

# The name by which a finding knows a row: its values as a JSON array, and a number if an equal row came before it.
ROW_NAME = Key(("k0",))
_PAIR = Key(("source_name", "target_name"))
_MOST_PAIRS = 2_000_000
_NOTE = (
    "With no key, whole rows were compared, so a changed row is one missing and one surplus. Each side was read once."
)


def compare_whole_rows(sides: TableSides) -> TableFindings:
    """Compares sides whose plan has no key. Its findings are only `missing` and `surplus`."""
    work, systems, values = sides.work, sides.source.systems, sides.plan.compared_values
    if not values.rules:
        raise Refused("No column is left to compare.")
    both = {side.name: side for side in (sides.source, sides.target)}
    # The rows are stored, so that counting them and listing them see the same ones.
    rows = {name: work.build(f"{name}_rows", side.signed(side.read().rows)) for name, side in both.items()}
    left_out = {name: side.side.left_out(systems) for name, side in both.items()}
    left_out["target"] = replace(left_out["target"], notes=(*left_out["target"].notes, _NOTE))
    systems.progress("Comparing", 0, None)
    query = sql_file("compare/tables/unbalanced.sql", source=rows["source"], target=rows["target"])
    unbalanced = work.build("unbalanced", query)
    leftovers = _without_equal_pairs(sides, {side: _leftovers(sides, side, rows[side], unbalanced) for side in SIDES})

    source, target = leftovers["source"], leftovers["target"]
    findings = work.build(FINDINGS.name, sql_file("compare/tables/row_findings.sql", source=source, target=target))
    kinds = dict.fromkeys(KINDS, 0) | {"missing": source.row_count, "surplus": target.row_count}
    judged = {"keys": findings.row_count, "source_rows": source.row_count, "target_rows": target.row_count}
    listing = ListedFindings(findings, None, kinds, {}, {"judged": judged})
    outcomes = {
        side: {"read": read, "matched": read - suspect, "suspect": suspect}
        for side in SIDES
        for read, suspect in [(rows[side].row_count, leftovers[side].row_count)]
    }
    first_pass = FirstPass(sql("SELECT * FROM {{ unbalanced }}", unbalanced=unbalanced), outcomes)
    counts = count_findings(sides.source, sides.target, left_out, None, first_pass, listing, matched_by_digests=0)
    return TableFindings(counts, listing, first_pass, None, leftovers)


def _leftovers(sides: TableSides, side: SideName, rows: WorkTable, unbalanced: WorkTable) -> WorkTable:
    """That side's leftovers, each with its name k0, and a `likeness` that all rows which may be equal share."""
    rules = sides.plan.compared_values.rules
    likenesses = [rule.likeness(getattr(rule, side), column) for column, rule in rules.items()]
    query = sql_file(
        "compare/tables/leftovers.sql",
        rows=rows,
        unbalanced=unbalanced,
        other_sides_rows=Fragment("target_rows" if side == "source" else "source_rows"),
        columns=[Fragment(column) for column in rules],
        likenesses=[(Fragment(f"like{n}"), Expression(text or "0")) for n, text in enumerate(likenesses)],
    )
    return sides.work.build(f"{side}_leftovers", query)


def _without_equal_pairs(sides: TableSides, leftovers: dict[SideName, WorkTable]) -> dict[SideName, WorkTable]:
    """The leftovers, less each that equals one of the other side. A row cancels only one other."""
    work, values, source, target = sides.work, sides.plan.compared_values, leftovers["source"], leftovers["target"]
    if not (source.row_count and target.row_count):
        return leftovers
    if not (
        pair_count := work.rows(sql_file("compare/tables/count_pairs.sql", source=source, target=target))[0]["pairs"]
    ):
        return leftovers
    if pair_count > _MOST_PAIRS:
        raise Refused("Too many rows that differ are alike to be paired without a key. Name one with --key.")
    pairs = work.build(
        "pairs", sql_file("compare/tables/pairs.sql", source=source, target=target, paired=values.paired)
    )
    differences = find_differences(work, _PAIR, values, pairs)
    equal = work.build("equal_pairs", sql_file("compare/tables/equal_pairs.sql", pairs=pairs, differences=differences))
    cancelled: dict[SideName, set[str]] = {"source": set(), "target": set()}
    pairs_of_row = Counter(work.column(equal, "source_name"))
    # A rounded time may equal two others. Rows with the fewest choices go first, so that no other takes their only one.
    for pair in sorted(work.read(equal), key=lambda pair: pairs_of_row[pair["source_name"]]):
        if all(pair[f"{side}_name"] not in cancelled[side] for side in SIDES):
            for side in SIDES:
                cancelled[side].add(pair[f"{side}_name"])

    def remaining(side: SideName) -> WorkTable:
        schema = Schema(f"{side}_cancelled", (Column("k0", "STRING"),))
        names = work.load_rows(schema, [{"k0": name} for name in cancelled[side]])
        template = "SELECT * FROM {{ rows }} WHERE k0 NOT IN (SELECT k0 FROM {{ names }})"
        return work.build(f"{side}_remaining", sql(template, rows=leftovers[side], names=names))

    return {side: remaining(side) for side in SIDES}
