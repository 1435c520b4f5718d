"""Finds which earlier files of the same sender and name a new file overlaps, and which ones it corrects.

A *pending* file is one that is being judged. A row is *bad* if it does not fit the declared columns, or if its key is
empty or repeated. A *flawed* file has bad rows that are not corrected yet. The *journal* is the feed's record of its
files, in which each has a serial `number`. A *total* is a row that sums other rows, and is not loaded.
"""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

from consistencia_assets.feeds.mail.columns import as_one_text
from consistencia_assets.feeds.mail.journal import File
from consistencia_assets.feeds.mail.tables import MailTables
from consistencia_assets.warehouse.interface import Query
from consistencia_assets.warehouse.sql import Fragment, sql_file
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class FileLinks:
    """How the pending files relate to other files.

    Both mappings are keyed by a pending file's serial `number`.
    """

    # Each group of files of the same name with which the file shares a date or, where a row has no date, a whole row.
    overlap_groups: Mapping[int, list[list[File]]] = field(default_factory=dict)
    # The earlier files of which this file is the corrected version, provided that they turn out to be loaded. That is
    # not known beforehand, because an earlier file may itself be pending.
    candidates: Mapping[int, list[File]] = field(default_factory=dict)

    def loaded_overlaps(self, file: File) -> dict[str, File]:
        """The files of the same sender and name that are loaded by now and that overlap this one, by their hashes.

        A file whose sender is not known, because an earlier release loaded it, may be of the same sender.
        """
        return {
            other.hash: other
            for group in self.overlap_groups.get(file.number, ())
            for other in group
            if other.state == "loaded" and other.sender in (None, file.sender)
        }

    def corrected_by(self, file: File) -> list[File]:
        """The files that are loaded by now, and of which this one is the corrected version."""
        return [earlier for earlier in self.candidates.get(file.number, ()) if earlier.state == "loaded"]


def find_links(
    work: WorkArea, tables: MailTables, files: Iterable[File], pending: Sequence[File], flawed: Sequence[File]
) -> FileLinks:
    """Relates the `pending` files to all the journal's `files`. `flawed` has the files with uncorrected bad rows.

    A later file is the corrected version of a flawed one if no row is lost by taking it instead: it has every good row
    of the flawed file, and for each bad row it has a row that matches the cells which could be read.
    """
    overlap_groups = _find_overlap_groups(work, tables, files)
    if not flawed:
        return FileLinks(overlap_groups)

    has_key, repeated_rows = bool(tables.columns.copy.key), _count_repeated_rows(work, tables)
    pairs = []
    for later in pending:
        overlapping = {other.number for group in overlap_groups.get(later.number, ()) for other in group}
        for earlier in flawed:
            has_its_good_rows = repeated_rows.get((earlier.number, later.number), 0) == earlier.good_rows
            overlaps = earlier.number in overlapping
            if has_its_good_rows and _may_be_a_new_version(earlier, later, overlaps=overlaps, has_key=has_key):
                pairs.append((earlier, later))

    matched_rows, candidates = _count_matched_bad_rows(work, tables, pairs), defaultdict(list)
    for earlier, later in pairs:
        matched = matched_rows.get((earlier.number, later.number), 0)
        if matched + _corrected_totals(earlier, later) >= earlier.bad_rows:
            candidates[later.number].append(earlier)
    return FileLinks(overlap_groups, candidates)


def _may_be_a_new_version(earlier: File, later: File, *, overlaps: bool, has_key: bool) -> bool:
    """Whether all that the journal knows of the two files allows that the later one is the earlier one, sent again."""
    if (later.sender, later.folded_name) != (earlier.sender, earlier.folded_name) or later.arrival <= earlier.arrival:
        return False
    if later.delivery and later.delivery == earlier.delivery:
        # The two files came side by side in one mail, so neither is the later one.
        return False
    if has_key and not earlier.good_rows:
        # The earlier file has no good row for the later one to repeat, so at most a date links the two. In a feed with
        # a key that shows no correction, since a later file of the same day may only be adding rows.
        return False
    # A corrected file loses no line, though a bad row may have become a correct total.
    if later.rows + _totals(later) < earlier.rows + _totals(earlier):
        return False
    if earlier.has_dates:
        return overlaps
    # The earlier file's rows have no dates, and another day's file may happen to include the same rows. So the later
    # file counts only if it has no more rows. If the earlier file has no good row to repeat, the name that both share
    # must also have a date that the later file's rows have (`names_its_day`).
    return later.rows <= earlier.rows and (bool(earlier.good_rows) or later.names_its_day)


def _corrected_totals(earlier: File, later: File) -> int:
    """How many of the earlier file's bad rows were totals that are right in the later file, where they are left out."""
    # None means that the journal has no such count for the file, so any row that does not fit may be a total.
    possible_totals = earlier.unfit_rows if earlier.possible_totals is None else earlier.possible_totals
    return min(possible_totals, max(0, _totals(later) - _totals(earlier)))


def _totals(file: File) -> int:
    """The number of the file's rows that are correct totals. They are not among its `rows`."""
    return file.left_out.get("total", 0)


def _find_overlap_groups(work: WorkArea, tables: MailTables, files: Iterable[File]) -> dict[int, list[list[File]]]:
    """The groups of files of one name that share a date or a row, listed under the serial number of each member."""
    query = sql_file(
        "feeds/mail/overlapping_files.sql",
        files=tables.files,
        file_rows=tables.file_rows,
        stored_rows=tables.stored_rows,
        values=tables.columns.value_list,
        day_text=tables.columns.day_text,
        row_text=tables.columns.row_text,
    )
    by_number, groups = {file.number: file for file in files}, defaultdict(list)
    for row in work.rows(query):
        group = [by_number[int(number)] for number in row["numbers"].split(",")]
        for file in group:
            groups[file.number].append(group)
    return groups


def _count_repeated_rows(work: WorkArea, tables: MailTables) -> dict[tuple[int, int], int]:
    """How many of a flawed file's good rows a pending file has too, by the two files' serial numbers."""
    query = sql_file("feeds/mail/repeated_rows.sql", numbered_rows=_numbered_rows(tables))
    return {(row["earlier"], row["later"]): row["repeated"] for row in work.rows(query)}


def _count_matched_bad_rows(
    work: WorkArea, tables: MailTables, pairs: Sequence[tuple[File, File]]
) -> dict[tuple[int, int], int]:
    """How many of an earlier file's bad rows have a match in a later file, by the two files' serial numbers."""
    if not pairs:
        return {}
    indices = range(len(tables.columns.declared))
    # A bad row's pattern has `x` for each cell that could be read, and `-` for each that is NULL.
    flags = ", ".join(f"IF(v{n} IS NULL, '-', 'x')" for n in indices)
    query = sql_file(
        "feeds/mail/matched_bad_rows.sql",
        numbered_rows=_numbered_rows(tables),
        pairs=[f"[{earlier.number}, {later.number}]" for earlier, later in pairs],
        pattern_of_row=Fragment(f"CONCAT({flags})"),
        cells_in_pattern=Fragment(as_one_text(f"IF(SUBSTR(pattern, {n + 1}, 1) = 'x', v{n}, NULL)" for n in indices)),
    )
    return {(row["earlier"], row["later"]): row["matched"] for row in work.rows(query)}


def _numbered_rows(tables: MailTables) -> Query:
    """The rows of the pending files and of those with bad rows. Equal rows of a file are numbered, to be paired."""
    columns = tables.columns
    return sql_file(
        "feeds/mail/numbered_rows.sql", file_rows=tables.file_rows, values=columns.value_list, row_text=columns.row_text
    )
