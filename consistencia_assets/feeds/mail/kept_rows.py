"""The kept rows: a table beside the copy that has every row of each file, with its cells as text.

A proof reads this table in place of the mailbox, so that no mail is downloaded twice. A file `is_kept` if the table
should have its rows.
"""

from collections.abc import Iterable
from dataclasses import dataclass

from consistencia_assets.feeds.mail.declaration import MailCopy
from consistencia_assets.feeds.mail.journal import File, table_beside
from consistencia_assets.warehouse.interface import Column, Query, Schema, Table, WorkTable
from consistencia_assets.warehouse.sql import Fragment, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

_FINGERPRINT = Column("fingerprint", "STRING", "Of the other columns, so that a proof sees if a row was changed here.")
_DESCRIPTION = "A row per row of each file in the mailbox. What is lost or changed here is downloaded again."


@dataclass(frozen=True)
class KeptRows:
    """The table of kept rows of one feed."""

    copy: MailCopy

    @property
    def table(self) -> Table:
        return table_beside(self.copy.target, "rows")

    @property
    def schema(self) -> Schema:
        """The table's columns but for the fingerprint, which are also those of a load's work table of downloaded rows.

        `_hash` and `_row` are the row's file and line, and `fits` says whether the row fits the declared columns. Those
        are c0, c1 and so on. A cell is NULL if it is empty or does not fit its column's type.
        """
        own = (Column("_hash", "STRING"), Column("_row", "INT64"), Column("fits", "BOOL"))
        cells = (Column(f"c{n}", "STRING") for n in range(len(self.copy.source.columns)))
        return Schema("downloaded_rows", (*own, *cells))

    @property
    def column_list(self) -> Fragment:
        return Fragment(", ".join(self.schema.names))

    def find_damaged(self, work: WorkArea, files: Iterable[File]) -> set[str]:
        """The hashes of the kept files whose rows are no longer in the table exactly as they were read."""
        expected_rows = {file.hash: file.rows for file in files if file.is_kept and file.rows}
        if not expected_rows or work.warehouse.columns(self.table) is None:
            return set(expected_rows)
        counts = work.rows(sql_file("feeds/mail/intact_rows.sql", kept=self.table, fingerprint=self._fingerprint))
        intact = {row["_hash"] for row in counts if row["intact_rows"] == expected_rows.get(row["_hash"])}
        return expected_rows.keys() - intact

    def statements(self, work: WorkArea, *, keep_only: WorkTable | None, add: WorkTable | None) -> list[Query]:
        """The statements that bring the table up to date. This first creates the table, or adds columns, if needed.

        `keep_only` has a row for each file. If it is given, only the rows of the files with `was_kept` stay: those that
        are still kept, and that this load did not download again. `add` has the rows that were just downloaded, if any.
        """
        warehouse, columns = work.warehouse, (_FINGERPRINT, *self.schema.columns)
        existing = warehouse.columns(self.table)
        if existing is None:
            warehouse.create(self.table, Schema("", columns, _DESCRIPTION, clustered_by=("_hash",)))
        elif lacking := [column for column in columns if column.name not in {found.name for found in existing}]:
            warehouse.add_columns(self.table, lacking)

        statements = []
        if existing and keep_only:
            delete = "DELETE FROM {{ kept }} WHERE _hash NOT IN (SELECT _hash FROM {{ files }} WHERE was_kept)"
            statements.append(sql(delete, kept=self.table, files=keep_only))
        if add:
            insert = (
                "INSERT INTO {{ kept }} (fingerprint, {{ names }}) SELECT {{ hashed }}, {{ names }} FROM {{ rows }}"
            )
            statements.append(sql(insert, kept=self.table, names=self.column_list, hashed=self._fingerprint, rows=add))
        return statements

    @property
    def _fingerprint(self) -> Fragment:
        """SQL for the fingerprint of a row."""
        return Fragment(f"CAST(FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({self.column_list.text}))) AS STRING)")
