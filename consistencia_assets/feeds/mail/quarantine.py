"""The files that are in a feed's quarantine now, whole or by some of their rows, and nobody has acknowledged."""

import hashlib

import pyarrow.compute as pc

from consistencia_assets.core.foreign import in_full, own_words
from consistencia_assets.feeds.mail.journal import File, Journal
from consistencia_assets.feeds.mail.judging import MAY_BE_A_CORRECTION, NO_KEY, SENT_AGAIN, place_of
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.ledgers import ACKNOWLEDGEMENTS, in_report
from consistencia_assets.warehouse.interface import Row

# The start of the `gap_id` under which a file is acknowledged. The file's id is the `clave`.
GAP_ID_PREFIX = "quarantine:"


def in_quarantine(systems: Systems, feed: str, journal: Journal, *, acknowledged_too: bool = False) -> list[Row]:
    """A row per file: id, sender, received_at, records, error and safe_error. It runs no query."""
    rows = [_row(file) for file in journal.quarantined]
    acknowledged = _acknowledged(systems, feed) if rows and not acknowledged_too else set()
    return [row for row in rows if row["id"] not in acknowledged]


def _row(file: File) -> Row:
    error = file.refusal or file.row_error or f"{place_of(file)}: a row's values fit, but {NO_KEY}"
    if file.state == "held" and not file.refusal:
        error = f"{place_of(file)}: {MAY_BE_A_CORRECTION}"
    # An acknowledgement covers what was wrong when it was made, so a file that fails in a new way gets a new id.
    fault = f"{file.hash} {bool(file.refusal)} {file.state} {file.bad_rows}"
    if file.is_disputed and not file.refusal:
        error, fault = f"{place_of(file)}: {SENT_AGAIN}", f"{fault} {file.last_sent[0].isoformat()}"
    return {
        "id": hashlib.sha256(fault.encode()).hexdigest()[:10],
        "sender": file.sender,
        "received_at": file.received_at and f"{file.received_at:%Y-%m-%d %H:%M} UTC",
        "records": file.quarantined,
        "error": in_full(error),
        "safe_error": own_words(error),
    }


def _acknowledged(systems: Systems, feed: str) -> set[str]:
    ledger, now = in_report(systems.settings, ACKNOWLEDGEMENTS), systems.settings.now()
    if systems.warehouse.columns(ledger) is None:
        return set()
    is_ours = (pc.field("layer") == feed) & pc.starts_with(pc.field("gap_id"), GAP_ID_PREFIX)
    rows = [row for batch in systems.warehouse.read(ledger) for row in batch.filter(is_ours).to_pylist()]
    latest = {row["clave"]: row for row in sorted(rows, key=lambda row: row["secuencia"])}
    in_force = (row for row in latest.values() if not row["aceptado_hasta"] or row["aceptado_hasta"] > now)
    return {row["clave"] for row in in_force if not row["deshecho"]}
