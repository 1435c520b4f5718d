"""Gives the queries of this folder their tables: the files, the rows that were read, and the rows of the copy."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

from consistencia_assets.feeds.mail.declaration import CopyColumns
from consistencia_assets.feeds.mail.journal import File, Journal
from consistencia_assets.feeds.mail.kept_rows import KeptRows
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.mail.attachments import ORIGIN
from consistencia_assets.warehouse.interface import Column, Identifier, Named, Row, Schema

_FLAGS = ("was_kept", "is_pending", "has_bad_rows", "is_loaded", "is_replaced", "is_asked_for", "is_chosen")
_FILES = Schema(
    "files",
    (
        *(Column(name, "STRING") for name in ("_hash", "folded_name", "delivery")),
        *(Column(one.name, one.sql_type) for one in ORIGIN),
        *(Column(name, "INT64") for name in ("number", "place", "last_place")),
        *(Column(name, "BOOL") for name in _FLAGS),
    ),
)


@dataclass(frozen=True)
class Tables:
    columns: CopyColumns
    journal: Journal
    # The files whose rows are in the work table `received`, and not yet among the kept rows.
    received: Collection[str] = ()

    def on(self, work: WorkArea, asked_for: Collection[str], pending: Collection[str] = ()) -> WorkArea:
        """Fills `files` from the journal as it is now, and gives the work with every name that the queries use.

        A file that is `asked_for` is chosen, unless it could not be read. The rows of a chosen file are taken as they
        were read, and those of any other file as the copy has them.
        The `pending` files are those that are being judged. A file's `place` grows with the time of its first mail,
        and its `last_place` is that of its latest mail in the same order.
        """
        files = self.journal.files.values()
        times = {sent for file in files for sent in (file.first_sent, file.last_sent)}
        places = {sent: n for n, sent in enumerate(sorted(times))}
        rows = [
            _row(file)
            | {
                "place": places[file.first_sent],
                "last_place": places[file.last_sent],
                "was_kept": file.is_kept and file.hash not in self.received,
                "is_pending": file.hash in pending,
                "is_asked_for": file.hash in asked_for,
                "is_chosen": file.hash in asked_for and (file.is_kept or file.state == "replaced"),
            }
            for file in files
        ]
        work.load_rows(_FILES, rows)
        return work.naming(
            target=self.columns.copy.target,
            read_rows=self._read_rows(any(row["was_kept"] for row in rows)),
            stored_rows=self.stored_rows,
            **self._pieces,
        )

    @property
    def stored_rows(self) -> Sql:
        """What no load has made yet reads as empty. The columns that are not declared are o0, o1 and so on."""
        columns, values = self.columns, []
        names: dict[str, Named] = {"target": columns.copy.target}
        for n, column in enumerate(columns.values):
            names[f"column{n}"] = Identifier(column.name)
            value = f"CAST(NULL AS {column.type})" if column in columns.lacking else f"stored.{{column{n}}}"
            values.append(f"{value} AS v{n}")
        for n, name in enumerate(columns.others):
            names[f"other{n}"] = Identifier(name)
            values.append(f"stored.{{other{n}}} AS o{n}")
        if not columns.exists:
            return Sql(f"(SELECT '' AS _hash, 0 AS _row, TRUE AS is_live, {', '.join(values)} LIMIT 0)")
        own = "_hash, _row, _deleted_at IS NULL AS is_live"
        return Sql(f"(SELECT {own}, {', '.join(values)} FROM {{target}} AS stored)", names)

    def _read_rows(self, has_kept_rows: bool) -> Sql:
        kept = KeptRows(self.columns.copy)
        names, sources = ", ".join(kept.schema.names), []
        if has_kept_rows:
            sources.append(f"SELECT {names} FROM {{kept}} WHERE _hash IN (SELECT _hash FROM {{files}} WHERE was_kept)")
        if self.received:
            sources.append(f"SELECT {names} FROM {{received}}")
        no_rows = ", ".join(f"CAST(NULL AS {column.type}) AS {column.name}" for column in kept.schema.columns)
        declared = len(self.columns.copy.attachments.columns)
        typed = ", ".join(
            f"CAST(c{n} AS {column.type}) AS v{n}" if n < declared else f"{column.name} AS v{n}"
            for n, column in enumerate(self.columns.values)
        )
        as_text = Sql(f"({' UNION ALL '.join(sources) or f'SELECT {no_rows} LIMIT 0'})", {"kept": kept.table})
        return Sql("{feeds/mail/read_rows.sql}", {"as_text": as_text, "typed": Sql(typed)})

    @property
    def _pieces(self) -> dict[str, Sql]:
        columns, copy = self.columns, self.columns.copy
        key = [columns.alias(name) for name in copy.key]
        whole_row = _as_one_text(map(columns.alias, copy.attachments.columns))
        pieces = {
            "values": ", ".join(f"v{n}" for n in range(len(columns.values))),
            "values_with_origin": ", ".join(
                f"v{n}" if n < len(copy.attachments.columns) else f"COALESCE(v{n}, {column.name}) AS v{n}"
                for n, column in enumerate(columns.values)
            ),
            "day": f"CAST({columns.alias(copy.dated_by) if copy.dated_by else 'NULL'} AS STRING)",
            "whole_row": whole_row,
            "row_key": "CAST(NULL AS STRING)",
            "is_usable": "fits",
            "is_latest": "TRUE",
        }
        if key:
            pieces |= {
                "row_key": f"IF({' OR '.join(f'{one} IS NULL' for one in key)}, NULL, {_as_one_text(key)})",
                "is_usable": "fits AND row_key IS NOT NULL AND COUNT(*) OVER (PARTITION BY delivery, row_key) = 1",
                "is_latest": "row_key IS NULL OR place = MAX(place) OVER (PARTITION BY row_key)",
            }
        return {name: Sql(text) for name, text in pieces.items()}


def _row(file: File) -> Row:
    return {
        "_hash": file.hash,
        "folded_name": file.folded_name,
        # The rows of a replaced file no longer count, so they clash with no others.
        "delivery": file.delivery if file.delivery and file.state != "replaced" else file.hash,
        "_mail": file.message_id,
        "_file": file.name,
        "_from": file.sender,
        "_subject": file.subject,
        "_received_at": file.received_at,
        "number": file.number,
        "has_bad_rows": bool(file.bad_rows),
        "is_loaded": file.state == "loaded",
        "is_replaced": file.state == "replaced",
    }


def _as_one_text(values: Iterable[str]) -> str:
    return f"CAST(TO_JSON_STRING([{', '.join(f'CAST({value} AS STRING)' for value in values)}]) AS STRING)"
