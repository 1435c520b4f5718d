"""Works out how a mail feed's copy must change to have the wanted rows, and gives the statements that do it.

The *wanted rows* are those that the copy should have. In the copy, `_hash` and `_row` are a row's file and line. An
*arriving* row must be written, and a *leaving* row is live and not wanted. A leaving row is *superseded* if a corrected
file has replaced its file, or a later mail has its key.

Queries call the columns that the feed writes (the *values*) v0, v1 and so on. The copy's *other columns*, such as one
that is no longer declared, are o0, o1 and so on.
"""

from dataclasses import dataclass, replace

from consistencia_assets.feeds.copy.conditions import any_of
from consistencia_assets.feeds.copy.position import Position
from consistencia_assets.feeds.copy.writing import mark_rows_deleted, remove_rows
from consistencia_assets.feeds.mail.columns import MailColumns
from consistencia_assets.feeds.mail.tables import MailTables
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse.interface import Identifier, Query, WorkTable
from consistencia_assets.warehouse.sql import Fragment, Relation, fragment, join_with, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class RowChanges:
    """The rows that must be written to the copy, and those that must leave it. `plan_row_changes` writes nothing."""

    columns: MailColumns
    # The rows to write, with `_hash`, `_row`, the values, and the copy's other columns.
    arriving: WorkTable
    # The rows that leave, with `_hash`, `_row` and `is_superseded`. It is None if the copy does not exist yet.
    leaving: WorkTable | None = None
    # The numbers of: the copy's live rows, the arriving rows that the copy already has, those of them that are live,
    # and the superseded rows.
    live_rows_before: int = 0
    arriving_and_stored: int = 0
    arriving_and_live: int = 0
    superseded: int = 0

    @property
    def updated(self) -> int:
        """How many arriving rows are updates: those written again, and those that take a superseded row's place."""
        return self.arriving_and_live + min(self.superseded, self.arriving.row_count - self.arriving_and_live)

    @property
    def inserted(self) -> int:
        return self.arriving.row_count - self.updated

    def applied_to(self, position: Position) -> Position:
        """The position with the copy's new size.

        A position also has the number of rows that fail each of the user's checks. If any row changes, those numbers
        are marked as outdated.
        """
        arriving, leaving = self.arriving.row_count, self.leaving.row_count if self.leaving else 0
        position = replace(position, live_rows=self.live_rows_before + arriving - self.arriving_and_live - leaving)
        return position.with_outdated_checks() if arriving or leaving else position

    def statements(self, systems: Systems) -> list[Query]:
        """The statements that make the changes. An arriving row that the copy has is removed and inserted again."""
        copy, statements = self.columns.copy, []
        if self.arriving_and_stored:
            statements.append(remove_rows(copy.target, _is_among(self.arriving)))
        if self.leaving and self.leaving.row_count:
            statements += self._deletions(systems, self.leaving)
        if self.arriving.row_count:
            statements.append(self._insert())
        return statements

    def _deletions(self, systems: Systems, leaving: WorkTable) -> list[Query]:
        """The statements that take the leaving rows out of the copy.

        A superseded row is always removed. Any other row is marked as deleted, unless the feed has `deletes: erase`.
        """
        copy, statements = self.columns.copy, []
        if copy.erases:
            return [remove_rows(copy.target, _is_among(leaving))]
        if self.superseded:
            superseded = sql("SELECT * FROM {{ leaving }} WHERE is_superseded", leaving=leaving)
            statements.append(remove_rows(copy.target, _is_among(superseded)))
        if leaving.row_count > self.superseded:
            statements.append(mark_rows_deleted(systems, copy.target, _is_among(leaving)))
        return statements

    def _insert(self) -> Query:
        names = {f"v{n}": column.name for n, column in enumerate(self.columns.values)}
        names |= {f"o{n}": name for n, name in enumerate(self.columns.others)}
        return sql(
            "INSERT INTO {{ target }} (_hash, _row, {{ names }}) SELECT _hash, _row, {{ aliases }} FROM {{ arriving }}",
            target=self.columns.copy.target,
            names=join_with(", ", (fragment("{{ name }}", name=Identifier(name)) for name in names.values())),
            aliases=Fragment(", ".join(names)),
            arriving=self.arriving,
        )


def plan_row_changes(work: WorkArea, tables: MailTables, *, is_a_proof: bool, has_new_key: bool = False) -> RowChanges:
    """Compares the wanted rows with the copy, and returns those that arrive in it and those that leave it.

    Only rows of the files marked `is_asked_for` in `tables.files` can arrive: the changed files in a load, and all the
    mailbox's files in a proof. A row of no known file leaves only if `is_a_proof`.

    `has_new_key` means that the declared key columns have changed since the last load. That may be a mistake, so a row
    whose mail is gone, and which could never be read again, does not count as superseded.
    """
    columns, wanted, stored = tables.columns, tables.wanted_rows, tables.stored_rows
    if not columns.copy_exists:
        return RowChanges(columns, work.build("arriving_rows", wanted))
    arriving_rows = sql_file(
        "feeds/mail/arriving_rows.sql",
        wanted_rows=wanted,
        stored_rows=stored,
        other_columns=[Fragment(f"o{n}") for n in range(len(columns.others))],
        differs=Fragment(any_of([f"wanted.v{n} IS DISTINCT FROM stored.v{n}" for n in range(len(columns.values))])),
    )
    leaving_rows = sql_file(
        "feeds/mail/leaving_rows.sql",
        wanted_rows=wanted,
        stored_rows=stored,
        files=tables.files,
        key_text=columns.key_text,
        is_a_proof=is_a_proof,
        has_new_key=has_new_key,
    )
    arriving, leaving = work.together(
        lambda: work.build("arriving_rows", arriving_rows), lambda: work.build("leaving_rows", leaving_rows)
    )
    [counts] = work.rows(
        sql_file("feeds/mail/change_counts.sql", stored_rows=stored, arriving=arriving, leaving=leaving)
    )
    return RowChanges(columns, arriving, leaving, **counts)


def _is_among(rows: Relation) -> Fragment:
    """The condition that the copy's row `stored` is one of these.

    Someone may have set `_hash` or `_row` to NULL in the copy. The leaving rows have '' and 0 in their place.
    """
    return fragment(
        "EXISTS (SELECT 1 FROM {{ rows }} AS listed"
        " WHERE listed._hash = COALESCE(stored._hash, '') AND listed._row = COALESCE(stored._row, 0))",
        rows=rows,
    )
