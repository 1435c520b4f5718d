"""Points to the cause of a comparison's findings, where all of them show one.

Each sentence is true of every finding.
"""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta

from consistencia_assets.compare.tables.digests import Reads
from consistencia_assets.compare.tables.sides import TableFindings, TableSides
from consistencia_assets.compare.values import instant
from consistencia_assets.core.text import count_of
from consistencia_assets.warehouse.interface import Query, Row
from consistencia_assets.warehouse.sql import Fragment, sql, sql_file, union_all

# Fewer missing keys than this would often be neighbours by chance.
_FEWEST_MISSING = 3
_HALF_AN_HOUR_IN_MICROSECONDS = 1_800_000_000
# No two time zones are further apart.
_MOST_HOURS_BETWEEN_ZONES = 26
_MOST_TIME_COLUMNS = 10


def likely_causes(sides: TableSides, found: TableFindings) -> Iterator[str]:
    """Yields a sentence for each cause. Those about a range or a day need a key."""
    if found.counts.kinds["different"]:
        times = [rule.source.name for rule in sides.plan.values if rule.kind in ("timestamp", "date")]
        query = sql_file("compare/reports/differences_by_column.sql", findings=found.listing.findings, times=times)
        yield from filter(None, map(_cause_in_a_column, sides.work.rows(query)))
    # The rows of a log of events are not one for each key, so they cannot be counted against the missing keys.
    some_are_missing = _FEWEST_MISSING <= found.counts.kinds["missing"] < found.counts.source_rows
    if some_are_missing and found.reads and not sides.plan.source.latest_by:
        rows, findings = found.suspect_rows["source"], found.listing.findings
        missing = sql_file("compare/reports/missing_rows.sql", key=sides.key, rows=rows, findings=findings)
        source = _SourceRows(sides, found.reads, missing)
        yield from _one_range(sides, source)
        yield from _one_day(sides, source)


@dataclass(frozen=True)
class _SourceRows:
    """The source's rows, among which the missing ones are placed.

    Rows whose digests agreed were not read. Getting them may take long, so a cause is first tried on the others.
    """

    sides: TableSides
    reads: Reads
    missing: Query

    def span(self, column: str, value: str, *, among_all: bool) -> Row:
        """The least and the greatest `value` of the missing rows, and how many rows of the source lie between those.

        `value` is an expression on `column`. Without `among_all`, only the rows that were read are counted.
        """
        template, parts = "SELECT {{ value }} AS value FROM {{ rows }}", self._all(column) if among_all else None
        missing, *source = (
            sql(template, value=Fragment(value), rows=rows)
            for rows in (self.missing, *(parts or [self.reads.source.rows]))
        )
        return self.sides.work.rows(sql_file("compare/reports/span.sql", missing=missing, source=union_all(source)))[0]

    def _all(self, column: str) -> list[Query]:
        """Queries that together have every row of the source, with at least that column."""
        if not self.reads.matched_rows:
            return [self.reads.source.rows]
        if self.reads.matched:
            return [self.reads.source.rows, self.reads.matched]
        # Both sides are databases, so the source is read again, with only its key and that column.
        plan, side = self.sides.plan, self.sides.source
        rule = plan.compared_values.rules.get(column)
        narrow = replace(side, plan=replace(plan, values=(rule,) if rule else ()))
        rows = narrow.read(into="source_column").rows
        return [sql("SELECT v0 AS {{ column }} FROM {{ rows }}", column=Fragment(column), rows=rows) if rule else rows]


def _cause_in_a_column(row: Row) -> str | None:
    """`row` is one of differences_by_column.sql."""
    start, keys = f"In {row['column_name']}, ", row["keys"]
    if row["only_case"] == keys:
        return f"{start}only the letter case differs."
    if row["only_spaces"] == keys:
        return f"{start}only spaces differ."
    if row["only_case_or_spaces"] == keys:
        return f"{start}only the letter case and spaces differ."
    if keys < 2:
        return None
    if row["lost"] == keys:
        return f"{start}the target has NULL wherever it differs."
    shift = row["least_shift"]
    if row["shifted"] == keys and shift and shift == row["most_shift"] and not shift % _HALF_AN_HOUR_IN_MICROSECONDS:
        hours = abs(shift) / _HALF_AN_HOUR_IN_MICROSECONDS / 2
        span = count_of(int(hours), "hour") if hours.is_integer() else f"{hours:,.1f} hours"
        zone = ", as if one side had another time zone" if hours <= _MOST_HOURS_BETWEEN_ZONES else ""
        return f"{start}every time that differs is {span} {'later' if shift > 0 else 'earlier'} in the target{zone}."
    return None


def _one_range(sides: TableSides, source: _SourceRows) -> Iterator[str]:
    """Yields a sentence if the source has no other key between the least and the greatest of the missing ones."""
    if len(sides.plan.keys) != 1:
        return
    # A file's key is text even if it is a number, and 10 must then come after 9.
    as_number = "IF(REGEXP_CONTAINS(CAST(k0 AS STRING), r'^-?(0|[1-9][0-9]*)$'), SAFE_CAST(k0 AS INT64), NULL)"
    for order in ("k0",) if sides.plan.keys[0].has_integer_keys else (as_number, "k0"):
        span = source.span("k0", order, among_all=False)
        if span["missing_with_a_value"] == span["missing"]:
            if span["rows_between"] == span["missing"] == source.span("k0", order, among_all=True)["rows_between"]:
                name = sides.plan.keys[0].source.name
                ends = f"from {span['lowest']} to {span['highest']}"
                yield f"The missing keys are one range: every {name} that the source has {ends}."
            return


def _one_day(sides: TableSides, source: _SourceRows) -> Iterator[str]:
    """Yields a sentence for the first column by which the missing rows, and few others, are within a day."""
    columns = {f"k{n}": rule for n, rule in enumerate(sides.plan.keys)} | dict(sides.plan.compared_values.rules)
    times = [(column, rule) for column, rule in columns.items() if rule.kind in ("timestamp", "date")]
    for column, rule in times[:_MOST_TIME_COLUMNS]:
        # A key has been rewritten as text.
        moment = f"SAFE_CAST({column} AS TIMESTAMP)" if column.startswith("k") else instant(rule.source, column)
        span = source.span(column, f"UNIX_MICROS({moment})", among_all=False)
        if span["missing_with_a_value"] != span["missing"]:
            continue
        try:
            first, last = (
                datetime.fromtimestamp(0, UTC) + timedelta(microseconds=span[end]) for end in ("lowest", "highest")
            )
        except OverflowError:
            continue
        if last - first >= timedelta(days=1):
            continue
        span = source.span(column, f"UNIX_MICROS({moment})", among_all=True)
        if 2 * span["rows_between"] <= span["all_rows"]:
            start = f"Every missing row has its {rule.source.name}"
            if first.date() == last.date():
                yield f"{start} on {first.date()}{'' if rule.kind == 'date' else ' (UTC)'}."
            else:
                yield f"{start} within one day, from {first:%Y-%m-%d %H:%M} to {last:%Y-%m-%d %H:%M} (UTC)."
            return
