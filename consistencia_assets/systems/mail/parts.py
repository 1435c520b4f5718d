"""Finds the files in a mail: attached to it, in a mail that it forwards, or in a zip.

A file is *wanted* if its name matches the pattern that the feed declares. Anyone can send a mail, so everything that is
opened here has a limit.
"""

import email
import hashlib
import io
import re
import zlib
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from email.errors import MessageError
from email.message import Message
from fnmatch import fnmatchcase
from functools import cached_property
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from consistencia_assets.core.text import escape_controls
from consistencia_assets.systems.files.expected import fold_name
from consistencia_assets.systems.mail.authentication import failed_authentication

# The limits on one file, on all that one mail unpacks to, and on the number of its files.
MOST_BYTES = 25 * 10**6
MOST_BYTES_UNPACKED = 250 * 10**6
MOST_FILES = 1000
# The most mails and zips within each other.
MOST_LEVELS = 10

_LONGEST_NAME = 255
# Python's parser slows down with each level of parts within parts, and with each parameter of a header.
_MOST_NESTED_PARTS, _MOST_PARAMETERS = 20, 100
# The names of the defects that the parser notes for a mail that was cut off, or for base64 that does not decode.
_DAMAGE = re.compile("CloseBoundaryNotFound|InvalidBase64")
_DAMAGED = "it is cut off or damaged. Copy it or save it again."
_MALFORMED = "it is malformed. Ask for it to be sent again."
# A content type of our own, which `_Part` gives to a forwarded mail.
_FORWARDED = "application/x-forwarded-mail"
# The first bytes of a zip, and of Outlook's winmail.dat.
_ZIP, _OUTLOOK = b"PK\x03\x04", b"\x78\x9f\x3e\x22"
_ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)


@dataclass(frozen=True)
class Attachment:
    """One file of a mail."""

    # The name is only ever shown, and is never used as a path. It is empty in the stand-in for a mail, or a part of
    # one, that cannot be read at all.
    name: str
    content: bytes = b""
    # Why the file cannot be read and how to correct that, if it is known before the file is parsed.
    problem: str | None = None
    # How many forwarded mails the file is within.
    forwards: int = 0

    @cached_property
    def hash(self) -> str:
        """A digest of the content, which identifies the file.

        Line ends do not count in a text, because a mail program may change them. UTF-16, xlsx and gzip have a NUL, and
        are left as they are.
        """
        content = self.content if b"\0" in self.content else self.content.replace(b"\r\n", b"\n")
        return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Contents:
    """The files that one mail has. A zip or a forwarded mail counts as the files in it."""

    # The files whose names match, and the unreadable ones that might hide such a file. A forwarded mail is older than
    # the mail that carries it, so its files come first.
    files: list[Attachment]
    # How many files the mail has in all, and how many of them were left out for their names.
    found: int
    not_matching: int = 0
    # The receiving server found the sender to be forged.
    failed_authentication: bool = False

    @classmethod
    def unreadable(cls, problem: str) -> "Contents":
        """The contents of a mail that cannot be read at all: one nameless file that has the problem."""
        return cls([Attachment("", problem=problem)], found=1)


class _LimitExceeded(Exception):
    """The mail is over one of the limits. The message is the problem to report."""

    def __init__(self, limit: str) -> None:
        super().__init__(f"it is over the limit of {limit}. Ask for its files one by one.")


class _Part(Message):
    """A MIME part that enforces our limits while Python's parser builds it."""

    _depth = 0

    def attach(self, payload: "Message | str") -> None:
        """Adds a part within this one, unless that nests too deeply. The parser calls it."""
        if self._depth >= _MOST_NESTED_PARTS:
            raise _LimitExceeded(f"{_MOST_NESTED_PARTS} MIME parts within each other")
        if isinstance(payload, _Part):
            payload._depth = self._depth + 1
        super().attach(payload)

    def set_raw(self, name: str, value: str) -> None:
        """Stores a header, unless it has too many parameters. The parser calls it."""
        if name.lower() in ("content-type", "content-disposition") and value.count(";") > _MOST_PARAMETERS:
            raise _LimitExceeded(f"{_MOST_PARAMETERS} parameters in a header")
        super().set_raw(name, value)

    def get_content_type(self) -> str:
        """The part's content type, or `_FORWARDED` for a forwarded mail, which hides it from Python's parser.

        The parser would open it at any depth, and without decoding its base64.
        """
        kind = super().get_content_type()
        return _FORWARDED if kind in ("message/rfc822", "message/global") else kind


def contents_of(mail: bytes, pattern: str) -> Contents:
    """The files of a raw mail whose names match the pattern.

    A malformed mail is reported in the result, and does not raise.
    """
    search = _FileSearch(fold_name(pattern))
    try:
        message = search.parse(mail)
        files = sorted(search.in_mail(message, 1), key=lambda file: -file.forwards)
        has_failed = failed_authentication([str(header) for header in message.get_all("Authentication-Results", ())])
    except _LimitExceeded as limit:
        return Contents.unreadable(str(limit))
    except (MessageError, RecursionError, ValueError, LookupError, TypeError):
        return Contents.unreadable(_MALFORMED)
    return Contents(files, search.found, search.not_matching, has_failed)


def printable_line(header: str) -> str:
    """A header or a file's name as one short line with no control characters, which is safe to store and to print."""
    return escape_controls(" ".join(header.split())[:_LONGEST_NAME])


def without_folder(name: str) -> str:
    return re.split(r"[/\\]", name)[-1]


class _FileSearch:
    """Goes through one mail for the files that match a pattern.

    It counts them, and holds all that it opens to the limits.
    """

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self.found = self.not_matching = self._unpacked = 0

    def parse(self, mail: bytes) -> Message:
        """Parses a raw mail, or raises if it has too many parts."""
        # Each part starts with a line that begins with --, and counting those is far quicker than parsing the parts.
        # Ordinary text has such lines too, so the limit leaves a wide margin.
        if mail.count(b"\n--") > 20 * MOST_FILES:
            raise _LimitExceeded(f"{MOST_FILES:,} files, or {20 * MOST_FILES:,} lines that start with --")
        return email.message_from_bytes(mail, _Part)

    def in_mail(self, message: Message, level: int) -> Iterator[Attachment]:
        """The wanted files of a parsed mail.

        `level` is 1 for the outermost mail, and grows with each mail or zip within.
        """
        for part in (part for part in message.walk() if not part.is_multipart()):
            name, kind = _name_of(part), part.get_content_type()
            if kind.startswith("multipart/"):  # The part's boundary was not found, so its files cannot be told apart.
                self._count_file()
                yield Attachment("", problem=_MALFORMED)
                continue
            # This is Outlook's own format for a mail's files, which `_in_file` reports as unreadable.
            if not name and kind == "application/ms-tnef":
                name = "winmail.dat"
            if not (name or kind == _FORWARDED or part.get_content_disposition() == "attachment"):
                continue  # It is the mail's own text.
            content = part.get_payload(decode=True)
            is_damaged = any(_DAMAGE.match(type(defect).__name__) for defect in (*message.defects, *part.defects))
            file = Attachment(name, content if isinstance(content, bytes) else b"", _DAMAGED if is_damaged else None)
            yield from self._in_file(file, level, is_a_mail=kind == _FORWARDED)

    def _in_file(
        self, file: Attachment, level: int, *, is_a_mail: bool = False, is_wanted: bool = False
    ) -> Iterator[Attachment]:
        """Yields the file if it is wanted or unreadable. For a mail or a zip, it yields the wanted files within.

        `is_wanted` takes the file whatever its name is.
        """
        # `name` is None if the file's name does not match the pattern.
        name, suffix = self._matching_name(file.name), file.name.lower().rpartition(".")[2]
        is_a_mail, is_a_zip = is_a_mail or suffix == "eml", suffix == "zip" or bool(name and _is_a_zip(file.content))
        if file.content.startswith(_OUTLOOK) or file.name.lower() == "winmail.dat":
            problem = "Outlook packed the mail's files as winmail.dat. Ask for the mail as HTML or plain text."
            file = replace(file, problem=problem)
        elif (is_a_mail or is_a_zip) and not file.problem:
            if level >= MOST_LEVELS:
                raise _LimitExceeded(f"{MOST_LEVELS} mails or zips within each other")
            if is_a_zip:
                yield from self._in_zip(file, level + 1)
            else:
                self._count_unpacked(len(file.content))
                for found in self.in_mail(self.parse(file.content), level + 1):
                    yield replace(found, forwards=found.forwards + 1)
            return
        elif not (name or is_wanted or is_a_mail or is_a_zip):
            self._count_file()
            self.not_matching += 1
            return
        self._count_file()
        yield replace(file, name=printable_line(name or file.name))

    def _in_zip(self, file: Attachment, level: int) -> Iterator[Attachment]:
        """The wanted files within a zip. A member that cannot be wanted is counted without being unpacked."""
        # This is the signature of an entry in the zip's directory. Counting those is far quicker than parsing them.
        if file.content.count(b"PK\x01\x02") > 20 * MOST_FILES:
            raise _LimitExceeded(f"{MOST_FILES:,} files")
        try:
            archive = ZipFile(io.BytesIO(file.content))
        except _ZIP_ERRORS:
            self._count_file()
            yield Attachment(printable_line(file.name), file.content, _DAMAGED)
            return
        # Folders are skipped, and so is the hidden file that macOS adds for each real one.
        members = [member for member in archive.infolist() if not re.search(r"^$|/$|^__MACOSX/", member.filename)]
        names = Counter(without_folder(member.filename) for member in members)
        # If the zip's own name matches the pattern and none of its members' does, all of them are wanted.
        wants_all = bool(self._matching_name(file.name)) and not any(map(self._matching_name, names))
        for member in members:
            name = without_folder(member.filename)
            is_wanted = wants_all or bool(self._matching_name(name))
            # A zip, a mail or Outlook's winmail.dat may hold a wanted file, whatever its own name is.
            is_opened = is_wanted or name.lower().endswith((".zip", ".eml", ".dat"))
            inner = self._read_member(archive, member, name) if is_opened else Attachment(name)
            for found in self._in_file(inner, level, is_wanted=is_wanted):
                # Files of one name, such as those in a folder for each shop, must not pass for the same file.
                yield replace(found, name=printable_line(member.filename)) if names[found.name] > 1 else found

    def _read_member(self, archive: ZipFile, member: ZipInfo, name: str) -> Attachment:
        """Unpacks one file of a zip. If that is unsafe or fails, the result has the problem."""
        # If the content is not read, this takes its place, so that the file's hash still differs from other files'.
        checksum = f"{member.CRC} {member.file_size}".encode()
        if member.flag_bits & 1:  # This bit marks an encrypted member.
            return Attachment(name, checksum, "its zip has a password. Ask for it without one.")
        # Python unpacks the other methods with no bound on memory.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            return Attachment(name, checksum, "its zip uses a method that is not read. Ask for an ordinary zip.")
        if member.file_size > MOST_BYTES:
            return Attachment(name, checksum, f"it is over the limit of {MOST_BYTES / 10**6:g} MB. Split it.")
        self._count_unpacked(member.file_size)
        try:
            with archive.open(member) as packed:
                return Attachment(name, packed.read(member.file_size + 1))
        except _ZIP_ERRORS:
            return Attachment(name, checksum, _DAMAGED)

    def _matching_name(self, name: str) -> str | None:
        """The form of the name that matches the pattern, or None if it does not match.

        It tries the name with and without what precedes a slash. A slash may be part of a date, or may end a folder
        that the sender's program left in.
        """
        forms = (name.rpartition("\\")[2], without_folder(name))
        return next((form for form in forms if form and fnmatchcase(fold_name(form), self._pattern)), None)

    def _count_file(self) -> None:
        self.found += 1
        if self.found > MOST_FILES:
            raise _LimitExceeded(f"{MOST_FILES:,} files")

    def _count_unpacked(self, size: int) -> None:
        self._unpacked += size
        if self._unpacked > MOST_BYTES_UNPACKED:
            raise _LimitExceeded(f"{MOST_BYTES_UNPACKED / 10**6:g} MB unpacked")


def _is_a_zip(content: bytes) -> bool:
    """Whether the content is a zip of files. A workbook is a zip too, but has `Content_Types` or `mimetype` in it."""
    # The second signature is that of the end of a zip's directory, which a file that was cut off lacks.
    return content.startswith(_ZIP) and b"PK\x05\x06" in content and not re.search(rb"Content_Types|mimetype", content)


def _name_of(part: Message) -> str:
    """The part's file name, decoded, or an empty text."""
    name = part.get_filename() or ""
    # =? starts an encoded word, as in =?utf-8?Q?ma=C3=B1ana?=.
    if name.isascii() and "=?" not in name:
        return name
    from imap_tools import MailAttachment

    return MailAttachment(part).filename
