"""Accounts for every attachment of an allowed sender, and for every row of the files that were read.

The *journal* is the feed's record of each mail and file that it has seen. A file there has a `refusal` if it could not
be read, and the state `held` if it is in the quarantine because it may be a correction of a loaded file. A row is *bad*
if it does not fit the declared columns, or if its key is empty or repeated. Any other row is *usable*.
"""

from collections import Counter
from collections.abc import Collection, Iterable

from consistencia_assets.compare.coverage import Tally
from consistencia_assets.core.errors import InvalidFindings
from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.mail.journal import Journal
from consistencia_assets.systems.side import LeftOut

# Each outcome that an attachment can have, with the words that follow a number of such attachments in a message.
_OUTCOMES = {
    "loaded": "loaded",
    "repeated": "repeated",
    "replaced": "replaced by a corrected file",
    "quarantined": "quarantined",
    "not_matching": "not matching the pattern",
}


def count_attachments(journal: Journal, mail_ids: Iterable[str], loaded_before: Collection[str] = ()) -> dict[str, int]:
    """How many attachments of these mails had each outcome. Raises unless the counts add up to all the attachments.

    `loaded_before` has the hashes of the files that earlier mail had loaded. An attachment of such a file is a repeat.
    """
    outcomes, attachments, seen = Counter[str](), 0, set(loaded_before)
    for mail in (journal.mails[mail_id] for mail_id in mail_ids):
        attachments += mail.attachments
        outcomes["not_matching"] += mail.not_matching
        for file in (journal.files[its_hash] for its_hash in mail.files):
            if file.state == "replaced":
                outcomes["replaced"] += 1
            elif file.refusal or file.state == "held":
                outcomes["quarantined"] += 1
            elif file.state == "loaded":
                outcomes["repeated" if file.hash in seen else "loaded"] += 1
                seen.add(file.hash)
    if not Tally(read=attachments, judged=0, set_aside=outcomes).adds_up:
        raise InvalidFindings(
            f"The findings contradict themselves, so none stand: the mails have {count_of(attachments, 'attachment')},"
            f" and {outcomes.total():,} are accounted for."
        )
    return {outcome: outcomes[outcome] for outcome in _OUTCOMES if outcomes[outcome]}


def describe_attachments(counts: dict[str, int]) -> str:
    """The result of `count_attachments` as the end of a sentence, such as "3 attachments: 2 loaded, 1 repeated."."""
    total = count_of(sum(counts.values()), "attachment")
    if not counts:
        return f"{total}."
    outcomes = ", ".join(f"{number:,} {_OUTCOMES[outcome]}" for outcome, number in counts.items())
    return f"{total}: {outcomes}."


def left_out_of_the_proof(journal: Journal, compared_rows: int) -> LeftOut:
    """The rows, columns and sheets that the mailbox has beyond the `compared_rows` that a proof compared."""
    rows, columns, usable_rows, sheets = Counter[str](), set[str](), 0, 0
    for file in (journal.files[its_hash] for its_hash in journal.hashes_in_the_mailbox):
        if file.refusal:
            continue
        # `left_out` counts, by reason, the file's rows that are not data, such as totals.
        rows.update(file.left_out)
        columns.update(file.other_columns)
        sheets += file.other_sheets
        if file.state == "loaded":
            # A bad row that a later mail has corrected counts as replaced, and is no longer in the quarantine.
            corrected = min(file.corrected_rows, file.bad_rows)
            rows.update(quarantined=file.bad_rows - corrected, replaced=corrected)
            usable_rows += file.good_rows
        else:
            rows["replaced" if file.state == "replaced" else "quarantined"] += file.rows
    # A usable row that was not compared is one whose key a later mail has.
    rows["replaced"] += usable_rows - compared_rows
    notes = [f"The mailbox has {describe_attachments(count_attachments(journal, journal.mails))}"]
    if sheets:
        notes.append(f"One sheet of each workbook is read, which leaves out {count_of(sheets, 'other sheet')}.")
    return LeftOut(dict(sorted(rows.items())), tuple(sorted(columns)), tuple(notes))
