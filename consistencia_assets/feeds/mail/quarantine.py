"""Lists the files that are in a mail feed's quarantine now, either whole or by some of their rows, and says why.

The *journal* is the feed's record of each mail and file that it has seen. A file there has a `refusal` if it could not
be read, is `held` if it may be a correction of a loaded file, and `is_disputed` if it was sent again after a later file
had changed its rows.
"""

import hashlib

import pyarrow.compute as pc

from consistencia_assets.core.foreign import foreign, in_full, own_words
from consistencia_assets.feeds.mail.journal import FEW_LINES, File, Journal
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.gaps.acknowledgements import FILE_PREFIX
from consistencia_assets.tracking.ledgers import ACKNOWLEDGEMENTS
from consistencia_assets.warehouse.interface import Row

# Each of these reasons follows the name of a file in a message.
MAY_BE_A_CORRECTION = (
    "it repeats dates or rows of an earlier file of the same sender and name, so it may be a correction."
    " Declare `key`, and the later row replaces the earlier one. Leave `_from` out of it if the earlier mail is gone."
)
SENT_AGAIN = (
    "it was sent again after a later file changed some of its rows, and the later rows stand. If it was only"
    " repeated, acknowledge it. To go back to its values, have it sent with a note in a cell above its header."
)
BAD_KEY = "its `key` is empty, or another row of the file or of its mail has it too. Correct the file, or `key`."


def list_quarantine(systems: Systems, feed: str, journal: Journal, *, acknowledged_too: bool = False) -> list[Row]:
    """A row for each quarantined file, with id, sender, received_at, records, lines, error and safe_error.

    `records` counts the file's bad rows, or is 1 for a whole file. `safe_error` is `error` without foreign text. Every
    load calls this, so it runs no query.
    """
    rows = [_describe(file) for file in journal.quarantined_files]
    if acknowledged_too or not rows:
        return rows
    acknowledged = _acknowledged_ids(systems, feed)
    return [row for row in rows if row["id"] not in acknowledged]


def name_in_messages(file: File) -> str:
    """The file's name, marked as text from outside. An alert says "an attachment" in its place."""
    return foreign(file.name, "an attachment")


def _describe(file: File) -> Row:
    # An acknowledgement covers what was wrong when it was made, so a file that fails in a new way gets a new id.
    failure = f"{file.hash} {bool(file.refusal)} {file.state} {file.bad_rows}"
    if file.refusal:
        error = file.refusal
    elif file.is_disputed:
        error = f"{name_in_messages(file)}: {SENT_AGAIN}"
        # This is when the file's latest mail arrived, so sending the file yet again needs a new acknowledgement.
        failure += f" {file.last_sent[0].isoformat()}"
    elif file.state == "held":
        error = f"{name_in_messages(file)}: {MAY_BE_A_CORRECTION}"
    else:
        error = file.row_error or f"{name_in_messages(file)}: a row's values fit, but {BAD_KEY}"
    return {
        "id": hashlib.sha256(failure.encode()).hexdigest()[:10],
        "sender": file.sender,
        "received_at": file.received_at,
        "records": file.quarantined,
        "lines": _bad_lines(file),
        "error": in_full(error),
        "safe_error": own_words(error),
    }


def _bad_lines(file: File) -> str | None:
    """The lines of the file's first bad rows, or "all". It is None for a file that was read before lines were kept."""
    if file.refusal or file.state == "held" or not file.has_uncorrected_rows:
        return "all"
    lines = sorted({*file.unfit_lines, *file.keyless_lines})[:FEW_LINES]
    more = f" and {file.bad_rows - len(lines):,} more" if file.bad_rows > len(lines) else ""
    # Only the number of the corrected rows is known, and not which they are.
    corrected = f", of which {file.corrected_rows:,} since corrected" if file.corrected_rows else ""
    return f"{', '.join(map(str, lines))}{more}{corrected}" if lines else None


def _acknowledged_ids(systems: Systems, feed: str) -> set[str]:
    """The ids of the feed's files whose latest acknowledgement has neither expired nor been undone."""
    ledger, now = systems.report_dataset.table(ACKNOWLEDGEMENTS), systems.settings.now()
    if systems.warehouse.columns(ledger) is None:
        return set()
    is_of_a_file = (pc.field("layer") == feed) & pc.starts_with(pc.field("gap_id"), FILE_PREFIX)
    rows = [row for batch in systems.warehouse.read(ledger) for row in batch.filter(is_of_a_file).to_pylist()]
    # In the ledger, `secuencia` orders the rows, `aceptado_hasta` is the expiry, and `deshecho` marks an undoing.
    latest = {row["clave"]: row for row in sorted(rows, key=lambda row: row["secuencia"])}
    unexpired = [row for row in latest.values() if not row["aceptado_hasta"] or row["aceptado_hasta"] > now]
    return {row["clave"] for row in unexpired if not row["deshecho"]}
