"""Decides what becomes of each new file, and which quarantined files and rows it replaces.

Every decision is recorded by changing the `File` in the journal, which is still only in memory at this point.

The *journal* is the feed's record of its files. A file `is_kept` while the feed has its rows, and is *pending* while it
is kept and not loaded. A pending file is loaded, or *held* in the quarantine if it may be a correction of a loaded
file. A file is *refused* if it cannot be read. A row is *bad* if it does not fit the declared columns, or if its key is
empty or repeated. A *rejection* is a file or a row that goes to the quarantine. A *folded* name ignores letter case and
extra spaces.

Two files of one name *overlap* if they share a date or, where a row has no date, a whole row. The `asked_for` of
`build_tables` names the files whose rows are taken from the files themselves, and not as the copy has them.
"""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from consistencia_assets.feeds.mail.columns import MailColumns
from consistencia_assets.feeds.mail.corrections import FileLinks, find_links
from consistencia_assets.feeds.mail.downloading import Download, hash_within_mail
from consistencia_assets.feeds.mail.journal import FEW_LINES, File, Journal
from consistencia_assets.feeds.mail.quarantine import BAD_KEY, MAY_BE_A_CORRECTION, SENT_AGAIN, name_in_messages
from consistencia_assets.feeds.mail.rejections import Rejections
from consistencia_assets.feeds.mail.tables import MailTables, build_tables
from consistencia_assets.warehouse.sql import Fragment, sql_file
from consistencia_assets.warehouse.work import WorkArea


def judge_files(
    work: WorkArea,
    columns: MailColumns,
    journal: Journal,
    download: Download,
    rejections: Rejections,
    *,
    has_new_key: bool,
) -> set[str]:
    """Judges the files in `journal`, and adds what it leaves out to `rejections`.

    Returns the hashes of the files whose rows in the copy may have to change: those of the downloaded mails, and those
    that were loaded or replaced. `has_new_key` says whether the declared key has changed since the last load.
    """
    has_key = bool(columns.copy.key)
    in_new_mail = {its_hash for mail_id in download.mail_ids for its_hash in journal.mails[mail_id].files}
    kept = [file for file in journal.files.values() if file.is_kept and file.state != "replaced"]
    # A held file is judged again each time, because the feed may have gained a key, or the loaded file that it seemed
    # to correct may be gone.
    pending = sorted((file for file in kept if file.state != "loaded"), key=lambda file: file.arrival)
    # These are the files whose keys have not been checked against the declared key yet.
    unchecked = [file for file in kept if has_new_key or file.state != "loaded" or file.hash in download.file_hashes]

    if has_key and unchecked:
        tables = build_tables(work, columns, journal, download, pending=_hashes(unchecked))
        _reject_bad_keys(work, tables, unchecked, rejections)

    changed = set(in_new_mail)
    if pending:
        links = _link_to_earlier_files(work, columns, journal, download, pending)
        for file in pending:
            changed |= _load_or_hold(file, links, columns.copy.key, download, rejections)

    if has_key and unchecked and any(file.has_uncorrected_rows for file in kept):
        _count_rows_corrected_by_key(work, build_tables(work, columns, journal, download), journal)

    if has_key and (changed or has_new_key):
        sent_again = [file for file in kept if file.state == "loaded" and file.last_sent > file.first_sent]
        # A file is disputed if it was sent again after a later file had changed one of its rows. That is worked out
        # anew if the file has just come again, if it was disputed before, or if the declared key has changed.
        if repeats := [file for file in sent_again if has_new_key or file.is_disputed or file.hash in in_new_mail]:
            tables = build_tables(work, columns, journal, download, asked_for=changed, pending=_hashes(repeats))
            _flag_disputed_repeats(work, tables, repeats, rejections)

    _replace_unreadable_files(journal.files.values(), [file for file in kept if file.hash in download.file_hashes])
    return changed


def _reject_bad_keys(work: WorkArea, tables: MailTables, files: Sequence[File], rejections: Rejections) -> None:
    """Rejects each row of the files whose key is empty or repeated, and counts those rows in its file."""
    names, by_hash = list(tables.columns.copy.source.columns), {file.hash: file for file in files}
    cells = Fragment(", ".join(f"CAST(v{n} AS STRING) AS c{n}" for n in range(len(names))))
    bad_rows = work.build("bad_keys", sql_file("feeds/mail/bad_keys.sql", file_rows=tables.file_rows, cells=cells))
    for file in files:
        file.keyless_rows, file.keyless_lines = 0, []
    if not bad_rows.row_count:
        return
    for row in work.read(bad_rows):
        file, line = by_hash[row["_hash"]], row["_row"]
        file.keyless_rows += 1
        file.keyless_lines = sorted([*file.keyless_lines, line])[:FEW_LINES]
        error = f"{name_in_messages(file)}, line {line}: {BAD_KEY}"
        rejections.add_row(file, error, line, {name: row[f"c{n}"] for n, name in enumerate(names)})


def _link_to_earlier_files(
    work: WorkArea, columns: MailColumns, journal: Journal, download: Download, pending: Sequence[File]
) -> FileLinks:
    """Finds the files of the same name that each pending file overlaps or corrects.

    No query runs if the journal already shows that the answer cannot change a decision.
    """
    files, names = journal.files.values(), {file.folded_name for file in pending}
    namesakes = [file for file in files if file.folded_name in names and (file.is_kept or file.state == "loaded")]
    flawed = [file for file in namesakes if file.is_kept and file.has_uncorrected_rows]
    is_a_name_shared = len(namesakes) > len(names)
    if not (is_a_name_shared and (flawed or any(_could_count_twice(file, columns.copy.key) for file in namesakes))):
        return FileLinks()
    in_the_mailbox = journal.hashes_in_the_mailbox
    tables = build_tables(work, columns, journal, download, asked_for=in_the_mailbox, pending=_hashes(pending))
    return find_links(work, tables, files, pending, flawed)


def _load_or_hold(
    file: File, links: FileLinks, key: Sequence[str], download: Download, rejections: Rejections
) -> set[str]:
    """Loads a pending file, or holds it as a possible correction. Returns the hashes of the files that change."""
    corrected = links.corrected_by(file)
    overlapping = links.loaded_overlaps(file).values()
    if any(_could_count_twice(other, key) for other in overlapping if other.hash not in _hashes(corrected)):
        # A file that was held before is in the quarantine already. It is rejected again only if it was just read again.
        if file.state == "new" or file.hash in download.file_hashes:
            rejections.add_file(file, f"{name_in_messages(file)}: {MAY_BE_A_CORRECTION}")
        file.state = "held"
        return set()

    file.state = "loaded"
    if key:
        # With a key, the new rows replace the earlier file's rows one by one, so that file stays loaded. Its bad rows
        # count as corrected, which takes them out of the quarantine.
        for earlier in corrected:
            earlier.corrected_rows = earlier.bad_rows
        return {file.hash}
    for earlier in corrected:
        earlier.state = "replaced"
    return {file.hash, *_hashes(corrected)}


def _could_count_twice(earlier: File, key: Sequence[str]) -> bool:
    """Whether a row of the earlier file would stay in the copy beside a later row that corrects it."""
    # Only a key lets a later row replace an earlier one. A key that includes `_from`, the sender, cannot do so for a
    # file whose sender is not known, because an earlier release loaded it.
    return not key or ("_from" in key and earlier.sender is None)


def _count_rows_corrected_by_key(work: WorkArea, tables: MailTables, journal: Journal) -> None:
    """Counts a bad row as corrected once any later mail has a usable row with its key."""
    for row in work.rows(sql_file("feeds/mail/corrected_by_key.sql", file_rows=tables.file_rows)):
        file = journal.files[row["_hash"]]
        file.corrected_rows = max(file.corrected_rows, row["corrected"])


def _flag_disputed_repeats(work: WorkArea, tables: MailTables, repeats: Sequence[File], rejections: Rejections) -> None:
    """Quarantines each file that was sent again after a later file had changed one of its rows.

    Nothing shows whether such a repeat means to take the correction back. So it changes no row, and a person decides.
    """
    query = sql_file(
        "feeds/mail/disputed_files.sql",
        file_rows=tables.file_rows,
        wanted_rows=tables.wanted_rows,
        row_text=tables.columns.row_text,
    )
    disputed = {row["_hash"] for row in work.rows(query)}
    for file in repeats:
        file.is_disputed = file.hash in disputed
        if file.is_disputed:
            error = f"{name_in_messages(file)}: {SENT_AGAIN}"
            rejections.add_file(file, error, occasion=file.last_sent[0].isoformat())


def _replace_unreadable_files(files: Iterable[File], just_read: Collection[File]) -> None:
    """Takes a refused file out of the quarantine if one of the files that were just read is a readable form of it."""
    by_sender_and_stem = defaultdict(list)
    for file in just_read:
        by_sender_and_stem[_sender_and_stem(file)].append(file)
    for file in files:
        if file.refusal and file.name and file.state != "loaded":
            candidates = by_sender_and_stem.get(_sender_and_stem(file), ())
            if any(_makes_up_for(later, file) for later in candidates):
                file.state = "replaced"


def _sender_and_stem(file: File) -> tuple[str | None, str]:
    """The sender, and the name without its extension. The usual fix is to save the file in another format."""
    return file.sender, file.folded_name.rsplit(".", 1)[0]


def _makes_up_for(later: File, refused: File) -> bool:
    """Whether a later, readable file of the same sender and name is evidently the refused one.

    The same name is not enough. Many people use one name every day, and another day's file does not restore a lost day.
    So the later file must have the same bytes, or a name that has one of the dates in its rows (`names_its_day`).
    """
    # A file from a mail that failed authentication is recorded under the hash of its bytes and that mail together.
    has_its_bytes = any(hash_within_mail(content, refused.message_id) in refused.contents for content in later.contents)
    return later.arrival > refused.arrival and (later.names_its_day or has_its_bytes)


def _hashes(files: Iterable[File]) -> set[str]:
    return {file.hash for file in files}
