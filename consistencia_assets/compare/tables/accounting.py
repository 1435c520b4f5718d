"""Accounts for every row of both sides: each was either judged, or set aside for a reason that the result names.

A row's *outcome* is `matched` or `suspect` in the first pass, and a suspect's is then `judged` in the second look. Any
other outcome is a reason for setting the row aside, apart from `read`, which counts all the rows. A `ListedFindings`
has the findings and the suspects' outcomes. A key is *pending* if it changed too recently to be judged.
"""

from collections.abc import Iterator, Mapping

from consistencia_assets.compare.coverage import Coverage, SideName, Tally
from consistencia_assets.compare.first_pass import FirstPass
from consistencia_assets.compare.tables.checksums import Checksums
from consistencia_assets.compare.tables.counts import Counts
from consistencia_assets.compare.tables.findings import ListedFindings
from consistencia_assets.compare.tables.side_rows import SideRows
from consistencia_assets.core.text import count_of
from consistencia_assets.systems.side import LeftOut

# Every other outcome of the first pass or of the second look is a reason for which rows were set aside.
_NOT_SET_ASIDE = ("read", "matched", "suspect", "judged")


def count_findings(
    source: SideRows,
    target: SideRows,
    left_out: Mapping[SideName, LeftOut],
    checksums: Checksums | None,
    first_pass: FirstPass,
    listing: ListedFindings,
    matched_by_digests: int,
) -> Counts:
    """Sums the comparison up, and raises InvalidFindings unless the rows and the columns of each side add up.

    `left_out` is what each side skipped while it was read, before the engine saw it. `matched_by_digests` is the number
    of rows that each side has in buckets whose digests agree, and that were therefore not read.
    """
    outcomes = {side: _rows_by_outcome(side, checksums, first_pass, listing) for side in left_out}
    for rows in outcomes.values():
        rows["read"] += matched_by_digests
        rows["matched"] += matched_by_digests
    columns = source.plan.columns
    for side, skipped in left_out.items():
        # These are columns that the side did not list beforehand, and that turned up only while it was read.
        columns = columns.with_unlisted(side, skipped.columns)
    coverage = Coverage(
        rows={side: _tally(outcomes[side]).with_unread(skipped.rows) for side, skipped in left_out.items()},
        columns=columns,
        scope=_describe_scope(source, target),
        notes=[*(note for skipped in left_out.values() for note in skipped.notes), *_caveats(source, target)],
    )
    coverage.require_valid()
    keys = {outcome: row["keys"] for outcome, row in listing.outcomes.items()}
    return Counts(
        source_rows=outcomes["source"]["matched"] + outcomes["source"]["suspect"],
        target_rows=outcomes["target"]["matched"] + outcomes["target"]["suspect"],
        kinds=listing.kinds,
        by_column=listing.by_column,
        pending=keys.get("pending", 0),
        judged=outcomes["source"]["matched"] + keys.get("judged", 0),
        coverage=coverage,
    )


def _rows_by_outcome(
    side: SideName, checksums: Checksums | None, first_pass: FirstPass, listing: ListedFindings
) -> dict[str, int]:
    """How many rows of that side had each outcome. A suspect's rows are also under their outcome in the second look."""
    rows = dict.fromkeys(_NOT_SET_ASIDE, 0) | dict(first_pass.rows_by_outcome[side])
    rows |= {outcome: row[f"{side}_rows"] for outcome, row in listing.outcomes.items()}
    if checksums:
        # The keys were first split into buckets, which were compared by checksums, and the first pass saw only the
        # buckets that differ. All the other rows match.
        in_all = checksums.source_rows if side == "source" else checksums.target_rows
        rows["matched"] += in_all - rows["read"]
        rows["read"] = in_all
    return rows


def _tally(rows: Mapping[str, int]) -> Tally:
    set_aside = {reason: rows[reason] for reason in sorted(rows) if reason not in _NOT_SET_ASIDE and rows[reason]}
    return Tally(read=rows["read"], judged=rows["matched"] + rows["judged"], set_aside=set_aside)


def _describe_scope(source: SideRows, target: SideRows) -> str | None:
    """Which rows the window and `where` limit the comparison to, such as "rows of the last 30 days". None means all."""
    window, limits = source.scope.window, []
    if window and window.end == source.scope.now and not (window.end - window.lower).seconds:
        # The window ends now, and is a whole number of days long.
        limits.append(f"of the last {count_of((window.end - window.lower).days, 'day')}")
    elif window:
        limits.append(f"from {window.show(source.scope.timezone)}")
    if source.side.where or target.side.where:
        limits.append("that meet `where`")
    return " ".join(["rows", *limits]) if limits else None


def _caveats(source: SideRows, target: SideRows) -> Iterator[str]:
    """A sentence for each guess that the comparison had to make, and for each thing that it did not look for."""
    for side in (source, target):
        for name in side.ordered_by_text:
            yield (
                f"In the {side.name}, {name} is text, so `latest_by` takes its numbers as the latest, then its times,"
                " and orders the rest letter by letter."
            )
    if source.scope.window and (source.may_repeat_a_key or target.may_repeat_a_key):
        yield "Where a key's rows in the window match, a second row of it at another date was not looked for."
