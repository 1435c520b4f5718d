"""Decides what becomes of each new file, and which quarantined files and rows it replaces."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence
from datetime import datetime

from consistencia_assets.core.foreign import foreign
from consistencia_assets.feeds.mail.journal import File
from consistencia_assets.feeds.mail.receiving import in_one_mail
from consistencia_assets.feeds.mail.rejections import Rejections
from consistencia_assets.feeds.mail.tables import Tables
from consistencia_assets.store.work import Sql, WorkArea

MAY_BE_A_CORRECTION = (
    "it repeats dates or rows of an earlier file of the same sender and name, so it may be a correction."
    " Declare `key`, and the later row replaces the earlier one."
)
SENT_AGAIN = (
    "it was sent again after a later file changed some of its rows, and the later rows stand. If it was only"
    " repeated, acknowledge it. To go back to its values, have it sent with a note in a cell above its header."
)
NO_KEY = "its `key` is empty, or another row of the file or of its mail has it too. Correct the file, or `key`."


def judge(work: WorkArea, tables: Tables, rejections: Rejections, touched: set[str], *, has_new_key: bool) -> set[str]:
    """Changes the files in the journal, and returns the hashes of those that were loaded or replaced.

    A held file is judged again each time, since the feed may have gained a key, or lost the earlier file.
    `touched` has the files of the mails that were just downloaded.
    """
    journal, key = tables.journal, tables.columns.copy.key
    files = list(journal.files.values())
    kept = [file for file in files if file.is_kept and file.state != "replaced"]
    pending = sorted((file for file in kept if file.state != "loaded"), key=_arrival)
    unchecked = [file for file in kept if has_new_key or file.state != "loaded" or file.hash in tables.received]
    if key and unchecked:
        _reject_keyless(tables.on(work, (), {file.hash for file in unchecked}), tables, unchecked, rejections)
    changed = _load_or_hold(work, tables, pending, rejections) if pending else set()
    if key and unchecked and any(file.bad_rows > file.corrected_rows for file in kept):
        for row in tables.on(work, ()).rows("feeds/mail/corrected.sql"):
            file = journal.files[row["_hash"]]
            file.corrected_rows = max(file.corrected_rows, row["corrected"])
    if key and (touched or changed or has_new_key):
        repeated = [file for file in kept if file.state == "loaded" and file.last_sent > file.first_sent]
        repeated = [file for file in repeated if has_new_key or file.is_disputed or file.hash in touched]
        _dispute(work, tables, repeated, touched | changed, rejections)
    _replace_unreadable(files, [file for file in kept if file.hash in tables.received])
    return changed


def place_of(file: File) -> str:
    """The start of a message about the file."""
    return foreign(file.name, "an attachment")


def _reject_keyless(work: WorkArea, tables: Tables, files: Sequence[File], rejections: Rejections) -> None:
    names = list(tables.columns.copy.attachments.columns)
    cells = Sql(", ".join(f"CAST(v{n} AS STRING) AS c{n}" for n in range(len(names))))
    for file in files:
        file.keyless_rows = 0
    for row in work.read("keyless") if work.naming(cells=cells).build("feeds/mail/keyless.sql") else ():
        file = tables.journal.files[row["_hash"]]
        file.keyless_rows += 1
        written = {name: row[f"c{n}"] for n, name in enumerate(names)}
        rejections.add(file, f"{place_of(file)}, line {row['_row']}: {NO_KEY}", row["_row"], written)


def _load_or_hold(work: WorkArea, tables: Tables, pending: Sequence[File], rejections: Rejections) -> set[str]:
    key, files = tables.columns.copy.key, tables.journal.files.values()
    names = {file.folded_name for file in pending}
    namesakes = [file for file in files if file.folded_name in names and (file.is_kept or file.state == "loaded")]
    flawed = [file for file in namesakes if file.is_kept and file.bad_rows > file.corrected_rows]

    def may_count_twice(earlier: File) -> bool:
        """A key with `_from` cannot replace a row whose sender is not known."""
        return not key or ("_from" in key and earlier.sender is None)

    overlaps: dict[int, list[list[File]]] = defaultdict(list)
    repeated: dict[tuple[int, int], int] = {}
    if len(namesakes) > len(names) and (flawed or any(map(may_count_twice, namesakes))):
        work = tables.on(work, tables.journal.in_the_mailbox, {file.hash for file in pending})
        by_number = {str(file.number): file for file in files}
        for row in work.rows("feeds/mail/overlaps.sql"):
            group = [by_number[number] for number in row["numbers"].split(",")]
            for file in group:
                overlaps[file.number].append(group)
        for row in work.rows("feeds/mail/repeated_rows.sql") if flawed else ():
            repeated[row["earlier"], row["later"]] = row["repeated"]

    changed = set()
    for file in pending:
        loaded = (one for group in overlaps[file.number] for one in group if one.state == "loaded")
        shared = {one.hash: one for one in loaded if one.sender in (None, file.sender)}
        repaired = {
            one.hash: one
            for one in flawed
            if one.state == "loaded"
            # With a key, a later file of the same day may only add rows, so its date alone shows no correction.
            and (not key or one.rows > one.bad_rows)
            and _repairs(file, one, repeated.get((one.number, file.number), 0), shares_rows=one.hash in shared)
        }
        if any(may_count_twice(one) for one in shared.values() if one.hash not in repaired):
            if file.state == "new" or file.hash in tables.received:
                rejections.add(file, f"{place_of(file)}: {MAY_BE_A_CORRECTION}")
            file.state = "held"
            continue
        file.state = "loaded"
        for one in repaired.values():
            if key:
                one.corrected_rows = one.bad_rows
            else:
                one.state = "replaced"
        changed |= {file.hash, *(() if key else repaired)}
    return changed


def _repairs(later: File, earlier: File, repeated_rows: int, *, shares_rows: bool) -> bool:
    """Whether the later file is the earlier one with its bad rows corrected, so that no good row is lost with it."""
    good_rows = earlier.rows - earlier.bad_rows
    is_alike = (later.sender, later.folded_name) == (earlier.sender, earlier.folded_name)
    if not (is_alike and _arrival(later) > _arrival(earlier) and repeated_rows == good_rows):
        return False
    if later.delivery and later.delivery == earlier.delivery:
        return False
    # A file that only leaves a bad row out does not correct it. A total that was wrong may now be right.
    if later.rows + later.left_out.get("total", 0) < earlier.rows + earlier.left_out.get("total", 0):
        return False
    if earlier.has_dates:
        return shares_rows
    # Without dates, another day's file may happen to have those rows.
    return later.rows <= earlier.rows and (bool(good_rows) or later.names_its_day)


def _dispute(
    work: WorkArea, tables: Tables, repeated: Sequence[File], touched: set[str], rejections: Rejections
) -> None:
    """Nothing shows whether a repeat takes a correction back, so it changes no row, and a person is told of it."""
    if not repeated:
        return
    work = tables.on(work, touched, {file.hash for file in repeated})
    disputed = {row["_hash"] for row in work.rows("feeds/mail/disputed.sql")}
    for file in repeated:
        file.is_disputed = file.hash in disputed
        if file.is_disputed:
            rejections.add(file, f"{place_of(file)}: {SENT_AGAIN}", occasion=file.last_sent[0].isoformat())


def _replace_unreadable(files: Iterable[File], readable: Collection[File]) -> None:
    """The extension may differ, since the fix is often to save the file in another format."""
    by_name = defaultdict(list)
    for file in readable:
        by_name[file.sender, file.folded_name.rsplit(".", 1)[0]].append(file)
    for file in files:
        if file.refusal and file.name and file.state != "loaded":
            candidates = by_name.get((file.sender, file.folded_name.rsplit(".", 1)[0]), ())
            if any(_makes_up_for(one, file) for one in candidates):
                file.state = "replaced"


def _makes_up_for(later: File, unread: File) -> bool:
    """Many people use one name every day, and another day's file does not make up for a day that is lost."""
    has_its_bytes = any(in_one_mail(content, unread.message_id) in unread.contents for content in later.contents)
    return _arrival(later) > _arrival(unread) and (later.names_its_day or has_its_bytes)


def _arrival(file: File) -> tuple[datetime, int]:
    return file.received_at or file.first_sent[0], file.number
