"""The relations that a mail feed's queries read: its files, the rows of those files, and the rows of the copy.

In all of them the values of a row are v0, v1 and so on, in the order of `MailColumns.values` and in the copy's types.

Those are the declared columns, and then the row's *origin*, such as `_from`. The *journal* is the feed's record of each
mail and file that it has seen. The *kept rows* are a table beside the copy with the rows of those files. A row is *bad*
if it does not fit the declared columns, or if its key is empty or repeated. To *judge* a new file is to decide whether
it is *loaded*, so that its good rows belong in the copy. A file is *replaced* once a corrected one has taken its place.
"""

from collections.abc import Collection
from dataclasses import dataclass

from consistencia_assets.feeds.mail.columns import MailColumns
from consistencia_assets.feeds.mail.downloading import Download
from consistencia_assets.feeds.mail.journal import Journal
from consistencia_assets.feeds.mail.kept_rows import KeptRows
from consistencia_assets.systems.mail.attachments import ORIGIN
from consistencia_assets.warehouse.dataset import no_rows
from consistencia_assets.warehouse.interface import Column, Identifier, Query, Schema, WorkTable
from consistencia_assets.warehouse.sql import Fragment, fragment, join_with, sql, sql_file, union_all
from consistencia_assets.warehouse.work import WorkArea

_FILES = Schema(
    "files",
    (
        Column("_hash", "STRING"),
        Column("folded_name", "STRING"),
        Column("delivery", "STRING", "Is shared by the files that came side by side in one mail."),
        *(Column(field.name, field.sql_type) for field in ORIGIN),
        Column("number", "INT64", "Names the file more briefly than its hash."),
        Column("first_arrival", "INT64", "Grows with the time of the file's first mail."),
        Column("last_arrival", "INT64", "The same for its latest mail, on the same scale."),
        Column("was_kept", "BOOL", "Whether the table of kept rows already has its rows."),
        Column("is_pending", "BOOL", "Whether it is being judged."),
        Column("has_bad_rows", "BOOL"),
        Column("is_loaded", "BOOL"),
        Column("is_replaced", "BOOL"),
        Column("is_asked_for", "BOOL", "Whether the caller asked for its rows."),
        Column("is_from_the_file", "BOOL", "Whether its rows are taken from the file, and not from the copy."),
    ),
)


@dataclass(frozen=True)
class MailTables:
    """The inputs of the feed's queries, as of one state of the journal. `build_tables` makes them."""

    columns: MailColumns
    # A row for each file of the journal, with the columns of _FILES.
    files: WorkTable
    # Every row that was read from a file, good or bad: the kept rows, and the rows that were just downloaded.
    file_rows: Query

    @property
    def stored_rows(self) -> Query:
        return stored_rows(self.columns)

    @property
    def wanted_rows(self) -> Query:
        """The rows that the copy should have."""
        columns, declared_count = self.columns, len(self.columns.declared)
        # A row of the copy that lacks its origin gets that of its file in the journal.
        with_origin = [
            f"v{n}" if n < declared_count else f"COALESCE(v{n}, {column.name}) AS v{n}"
            for n, column in enumerate(columns.values)
        ]
        return sql_file(
            "feeds/mail/wanted_rows.sql",
            files=self.files,
            file_rows=self.file_rows,
            stored_rows=self.stored_rows,
            values=columns.value_list,
            values_with_origin=Fragment(", ".join(with_origin)),
            key_text=columns.key_text,
            has_key=bool(columns.copy.key),
        )


def build_tables(
    work: WorkArea,
    columns: MailColumns,
    journal: Journal,
    download: Download,
    *,
    asked_for: Collection[str] = (),
    pending: Collection[str] = (),
) -> MailTables:
    """Loads the journal's files, as they are now, into a work table. This replaces the table of an earlier call.

    `asked_for` has the hashes of the files whose rows should be taken from the files themselves. The rows of any other
    file, and of a file that can no longer be read, are taken as the copy has them. `pending` has the hashes of the
    files that are being judged. `download` has the rows that are not among the kept rows yet.
    """
    files = journal.files.values()
    # An arrival is a time and a serial number. The queries get its rank, which they can compare as one integer.
    arrivals = sorted({arrival for file in files for arrival in (file.first_sent, file.last_sent)})
    rank = {arrival: n for n, arrival in enumerate(arrivals)}
    rows = [
        {
            "_hash": file.hash,
            "folded_name": file.folded_name,
            # The rows of a replaced file no longer count, so their keys must clash with those of no other file.
            "delivery": file.delivery if file.delivery and file.state != "replaced" else file.hash,
            "_mail": file.message_id,
            "_file": file.name,
            "_from": file.sender,
            "_subject": file.subject,
            "_received_at": file.received_at,
            "number": file.number,
            "first_arrival": rank[file.first_sent],
            "last_arrival": rank[file.last_sent],
            "was_kept": file.is_kept and file.hash not in download.file_hashes,
            "is_pending": file.hash in pending,
            "has_bad_rows": bool(file.bad_rows),
            "is_loaded": file.state == "loaded",
            "is_replaced": file.state == "replaced",
            "is_asked_for": file.hash in asked_for,
            # A file can be read while it `is_kept`. A replaced file need not be, since it gives the copy no rows.
            "is_from_the_file": file.hash in asked_for and (file.is_kept or file.state == "replaced"),
        }
        for file in files
    ]
    files_table = work.load_rows(_FILES, rows)
    has_kept_rows = any(row["was_kept"] for row in rows)
    return MailTables(columns, files_table, _file_rows(columns, files_table, download, has_kept_rows=has_kept_rows))


def stored_rows(columns: MailColumns) -> Query:
    """The copy's rows, with `_hash`, `_row`, `is_live`, the values, and its other columns as o0, o1 and so on.

    A column that the copy still lacks is NULL, and a copy that does not exist yet has no rows.
    """

    def stored_column(name: str, alias: str) -> Fragment:
        return fragment("stored.{{ name }} AS {{ alias }}", name=Identifier(name), alias=Fragment(alias))

    lacking, values = columns.lacking, []
    for n, column in enumerate(columns.values):
        if column in lacking:
            values.append(Fragment(f"CAST(NULL AS {column.type}) AS v{n}"))
        else:
            values.append(stored_column(column.name, f"v{n}"))
    values += [stored_column(name, f"o{n}") for n, name in enumerate(columns.others)]
    if not columns.copy_exists:
        return sql(
            "SELECT '' AS _hash, 0 AS _row, TRUE AS is_live, {{ values }} LIMIT 0", values=join_with(", ", values)
        )
    template = "SELECT _hash, _row, _deleted_at IS NULL AS is_live, {{ values }} FROM {{ target }} AS stored"
    return sql(template, values=join_with(", ", values), target=columns.copy.target)


def _file_rows(columns: MailColumns, files: WorkTable, download: Download, *, has_kept_rows: bool) -> Query:
    """The kept rows and the downloaded ones, in the copy's types and with the columns of their files.

    The table of kept rows is read only if `has_kept_rows`, since it may not exist.
    """
    kept, parts = KeptRows(columns.copy), []
    if has_kept_rows:
        template = "SELECT {{ names }} FROM {{ kept }} WHERE _hash IN (SELECT _hash FROM {{ files }} WHERE was_kept)"
        parts.append(sql(template, names=kept.column_list, kept=kept.table, files=files))
    if download.rows:
        parts.append(sql("SELECT {{ names }} FROM {{ rows }}", names=kept.column_list, rows=download.rows))
    if not parts:
        parts.append(no_rows(kept.schema))
    # The declared values are the row's cells. The others, such as `_from`, are columns of `files`.
    declared_count = len(columns.declared)
    values = [
        f"CAST(c{n} AS {column.type}) AS v{n}" if n < declared_count else f"{column.name} AS v{n}"
        for n, column in enumerate(columns.values)
    ]
    return sql_file(
        "feeds/mail/file_rows.sql",
        rows_as_text=union_all(parts),
        files=files,
        values=Fragment(", ".join(values)),
        key_text=columns.key_text,
        has_key=bool(columns.copy.key),
    )
