"""Accounts for every attachment of an allowed sender, and for every row of the files that were read."""

from collections import Counter
from collections.abc import Collection, Iterable

from consistencia_assets.compare.coverage import Tally
from consistencia_assets.core.errors import InvalidFindings
from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.mail.journal import Journal
from consistencia_assets.systems.side import LeftOut

# Each outcome of an attachment, and the words that follow a number of such attachments.
_OUTCOMES = {
    "loaded": "loaded",
    "repeated": "repeated",
    "replaced": "replaced by a corrected file",
    "quarantined": "quarantined",
    "not_matching": "not matching the pattern",
}


def count_attachments(journal: Journal, mails: Iterable[str], loaded_before: Collection[str] = ()) -> dict[str, int]:
    """Those of the mails, by their outcome. Fails unless they add up to the number that the mails had."""
    outcomes, found, seen = Counter[str](), 0, set(loaded_before)
    for mail in (journal.mails[mail_id] for mail_id in mails):
        found += mail.attachments
        outcomes["not_matching"] += mail.not_matching
        for file in (journal.files[one] for one in mail.files):
            if file.state == "replaced":
                outcomes["replaced"] += 1
            elif file.refusal or file.state == "held":
                outcomes["quarantined"] += 1
            elif file.state == "loaded":
                outcomes["repeated" if file.hash in seen else "loaded"] += 1
                seen.add(file.hash)
    if not Tally(read=found, judged=0, set_aside=outcomes).adds_up:
        raise InvalidFindings(
            f"The findings contradict themselves, so none stand: the mails have {count_of(found, 'attachment')},"
            f" and {outcomes.total():,} are accounted for."
        )
    return {outcome: outcomes[outcome] for outcome in _OUTCOMES if outcomes[outcome]}


def in_words(attachments: dict[str, int]) -> str:
    outcomes = ", ".join(f"{number:,} {_OUTCOMES[outcome]}" for outcome, number in attachments.items())
    return f"{count_of(sum(attachments.values()), 'attachment')}{f': {outcomes}' if outcomes else ''}."


def left_out(journal: Journal, compared_rows: int) -> LeftOut:
    """What the mailbox has beyond the rows that a proof compared."""
    rows, columns, usable, sheets = Counter[str](), set[str](), 0, 0
    for file in (journal.files[one] for one in journal.in_the_mailbox):
        if file.refusal:
            continue
        rows.update(file.left_out)
        columns.update(file.other_columns)
        sheets += file.other_sheets
        if file.state == "loaded":
            corrected = min(file.corrected_rows, file.bad_rows)
            rows.update(quarantined=file.bad_rows - corrected, replaced=corrected)
            usable += file.rows - file.bad_rows
        else:
            rows["replaced" if file.state == "replaced" else "quarantined"] += file.rows
    rows["replaced"] += usable - compared_rows
    notes = [f"The mailbox has {in_words(count_attachments(journal, journal.mails))}"]
    if sheets:
        notes.append(f"One sheet of each workbook is read, which leaves out {count_of(sheets, 'other sheet')}.")
    return LeftOut(dict(sorted(rows.items())), tuple(sorted(columns)), tuple(notes))
