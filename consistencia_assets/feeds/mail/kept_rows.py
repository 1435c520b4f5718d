"""The table of the rows that were read from each file, as text. A proof reads it in place of the mailbox."""

from collections.abc import Iterable
from dataclasses import dataclass

from consistencia_assets.feeds.mail.declaration import MailCopy
from consistencia_assets.feeds.mail.journal import File, beside
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.warehouse.interface import Column, Query, Schema, Table

_FINGERPRINT = Column("fingerprint", "STRING", "Of the other columns, so that a proof sees if a row was changed here.")
_DESCRIPTION = "A row per row of each file in the mailbox. What is lost or changed here is downloaded again."


@dataclass(frozen=True)
class KeptRows:
    copy: MailCopy

    @property
    def table(self) -> Table:
        return beside(self.copy.target, "rows")

    @property
    def schema(self) -> Schema:
        """Of the work table that has the rows which this load has read. The declared columns go by their places."""
        cells = (Column(f"c{n}", "STRING") for n in range(len(self.copy.attachments.columns)))
        own = (Column("_hash", "STRING"), Column("_row", "INT64"), Column("fits", "BOOL"))
        return Schema("received", (*own, *cells))

    def damaged(self, work: WorkArea, files: Iterable[File]) -> set[str]:
        """The hashes of the files whose rows are not here just as they were read."""
        expected = {file.hash: file.rows for file in files if file.is_kept and file.rows}
        if not expected or work.systems.warehouse.columns(self.table) is None:
            return set(expected)
        rows = self._on(work).rows("feeds/mail/intact.sql")
        return expected.keys() - {row["_hash"] for row in rows if row["intact"] == expected.get(row["_hash"])}

    def statements(self, work: WorkArea, *, adds: bool, drops: bool) -> list[Query]:
        """They drop the rows of the files that `files` does not call kept, and add those of `received`."""
        warehouse, work, statements = work.systems.warehouse, self._on(work), []
        columns = (_FINGERPRINT, *self.schema.columns)
        if (found := warehouse.columns(self.table)) is None:
            warehouse.create(self.table, Schema("", columns, _DESCRIPTION, clustered_by=("_hash",)))
        elif lacking := [column for column in columns if column.name not in {one.name for one in found}]:
            warehouse.add_columns(self.table, lacking)
        if found and drops:
            text = "DELETE FROM {kept} WHERE _hash NOT IN (SELECT _hash FROM {files} WHERE was_kept)"
            statements.append(work.bind("drop_rows", text))
        if adds:
            text = "INSERT INTO {kept} (fingerprint, {names}) SELECT {fingerprint}, {names} FROM {received}"
            statements.append(work.bind("keep_rows", text))
        return statements

    def _on(self, work: WorkArea) -> WorkArea:
        fingerprint = Sql("CAST(FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({names}))) AS STRING)")
        return work.naming(kept=self.table, names=Sql(", ".join(self.schema.names)), fingerprint=fingerprint)
