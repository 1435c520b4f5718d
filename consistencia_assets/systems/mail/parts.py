"""The files that a mail has: attached to it, in a mail that it forwards, or in a zip."""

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
from consistencia_assets.systems.files.expected import folded
from consistencia_assets.systems.mail.authentication import failed_authentication

MOST_BYTES = 25 * 10**6
MOST_BYTES_UNPACKED = 250 * 10**6
MOST_FILES = 1000
# Of mails and zips within each other.
MOST_LEVELS = 10

_LONGEST_NAME = 255
# Python's parser slows down with each part that another is in, and with each parameter of a header.
_MOST_NESTED_PARTS, _MOST_PARAMETERS = 20, 100
# What the parser notes of a mail that was cut off, or of base64 that does not decode.
_DAMAGE = re.compile("CloseBoundaryNotFound|InvalidBase64")
_DAMAGED = "it is cut off or damaged. Copy it or save it again."
_MALFORMED = "it is malformed. Ask for it to be sent again."
_FORWARDED = "application/x-forwarded-mail"
_ZIP, _OUTLOOK = b"PK\x03\x04", b"\x78\x9f\x3e\x22"
_ZIP_ERRORS = (BadZipFile, zlib.error, EOFError, NotImplementedError, ValueError, OverflowError)


@dataclass(frozen=True)
class Attachment:
    # It is only ever shown. Empty where this stands for a whole mail that cannot be read.
    name: str
    content: bytes = b""
    # Why it cannot be read, and the fix, if that is known before it is opened.
    problem: str | None = None
    # How many attached mails it is within.
    forwards: int = 0

    @cached_property
    def hash(self) -> str:
        """A mail program may send text with other line ends than it had. UTF-16, xlsx and gzip have a NUL."""
        content = self.content if b"\0" in self.content else self.content.replace(b"\r\n", b"\n")
        return hashlib.sha256(content).hexdigest()


@dataclass(frozen=True)
class Contents:
    """What one mail has. A zip or a forwarded mail counts as the files in it."""

    # Those whose names match, and those that might hide such a file. An attached mail is older than the mail that
    # carries it, so its files come first.
    files: list[Attachment]
    found: int
    not_matching: int = 0
    failed_authentication: bool = False

    @classmethod
    def unreadable(cls, problem: str) -> "Contents":
        return cls([Attachment("", problem=problem)], found=1)


class _PastALimit(Exception):
    def __init__(self, limit: str) -> None:
        super().__init__(f"it is over the limit of {limit}. Ask for its files one by one.")


class _Part(Message):
    _depth = 0

    def attach(self, payload: "Message | str") -> None:
        if self._depth >= _MOST_NESTED_PARTS:
            raise _PastALimit(f"{_MOST_NESTED_PARTS} MIME parts within each other")
        if isinstance(payload, _Part):
            payload._depth = self._depth + 1
        super().attach(payload)

    def set_raw(self, name: str, value: str) -> None:
        if name.lower() in ("content-type", "content-disposition") and value.count(";") > _MOST_PARAMETERS:
            raise _PastALimit(f"{_MOST_PARAMETERS} parameters in a header")
        super().set_raw(name, value)

    def get_content_type(self) -> str:
        """Python's parser would open a forwarded mail without decoding its base64, and at any depth."""
        kind = super().get_content_type()
        return _FORWARDED if kind in ("message/rfc822", "message/global") else kind


def contents_of(mail: bytes, pattern: str) -> Contents:
    search = _Search(folded(pattern))
    try:
        message = search.parse(mail)
        files = sorted(search.in_mail(message, 1), key=lambda file: -file.forwards)
        has_failed = failed_authentication([str(header) for header in message.get_all("Authentication-Results", ())])
    except _PastALimit as limit:
        return Contents.unreadable(str(limit))
    except (MessageError, RecursionError, ValueError, LookupError, TypeError):
        return Contents.unreadable(_MALFORMED)
    return Contents(files, search.found, search.not_matching, has_failed)


def shown(header: str) -> str:
    return escape_controls(" ".join(header.split())[:_LONGEST_NAME])


def without_folder(name: str) -> str:
    return re.split(r"[/\\]", name)[-1]


class _Search:
    """Goes through one mail, and holds all that it opens to the limits."""

    def __init__(self, pattern: str) -> None:
        self._pattern = pattern
        self.found = self.not_matching = self._unpacked = 0

    def parse(self, mail: bytes) -> Message:
        # Each part starts with such a line, and counting them is far quicker than parsing them.
        if mail.count(b"\n--") > 20 * MOST_FILES:
            raise _PastALimit(f"{MOST_FILES:,} files")
        return email.message_from_bytes(mail, _Part)

    def in_mail(self, message: Message, level: int) -> Iterator[Attachment]:
        for part in (part for part in message.walk() if not part.is_multipart()):
            name, kind = _name_of(part), part.get_content_type()
            if kind.startswith("multipart/"):  # Its boundary was not found, so its files cannot be told apart.
                self._count()
                yield Attachment("", problem=_MALFORMED)
                continue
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
        name, suffix = self._matching(file.name), file.name.lower().rpartition(".")[2]
        is_a_mail, is_a_zip = is_a_mail or suffix == "eml", suffix == "zip" or bool(name and _is_a_zip(file.content))
        if file.content.startswith(_OUTLOOK) or file.name.lower() == "winmail.dat":
            problem = "Outlook packed the mail's files as winmail.dat. Ask for the mail as HTML or plain text."
            file = replace(file, problem=problem)
        elif (is_a_mail or is_a_zip) and not file.problem:
            if level >= MOST_LEVELS:
                raise _PastALimit(f"{MOST_LEVELS} mails or zips within each other")
            if is_a_zip:
                yield from self._in_zip(file, level + 1)
            else:
                self._unpack(len(file.content))
                for found in self.in_mail(self.parse(file.content), level + 1):
                    yield replace(found, forwards=found.forwards + 1)
            return
        elif not (name or is_wanted or is_a_mail or is_a_zip):
            self._count()
            self.not_matching += 1
            return
        self._count()
        yield replace(file, name=shown(name or file.name))

    def _in_zip(self, file: Attachment, level: int) -> Iterator[Attachment]:
        # The signature of an entry in the zip's directory.
        if file.content.count(b"PK\x01\x02") > 20 * MOST_FILES:
            raise _PastALimit(f"{MOST_FILES:,} files")
        try:
            archive = ZipFile(io.BytesIO(file.content))
        except _ZIP_ERRORS:
            self._count()
            yield Attachment(shown(file.name), file.content, _DAMAGED)
            return
        # macOS adds a hidden file for each real one.
        members = [one for one in archive.infolist() if not re.search(r"^$|/$|^__MACOSX/", one.filename)]
        names = Counter(without_folder(one.filename) for one in members)
        # The zip may have the name that the pattern asks for, and its files any other.
        wants_all = bool(self._matching(file.name)) and not any(map(self._matching, names))
        for member in members:
            name = without_folder(member.filename)
            is_wanted = wants_all or bool(self._matching(name))
            is_opened = is_wanted or name.lower().endswith((".zip", ".eml", ".dat"))
            inner = self._member(archive, member, name) if is_opened else Attachment(name)
            for found in self._in_file(inner, level, is_wanted=is_wanted):
                # Files of one name, such as those in a folder for each shop, must not pass for the same file.
                yield replace(found, name=shown(member.filename)) if names[found.name] > 1 else found

    def _member(self, archive: ZipFile, member: ZipInfo, name: str) -> Attachment:
        # It tells this file from others, where the content is not read.
        checksum = f"{member.CRC} {member.file_size}".encode()
        if member.flag_bits & 1:
            return Attachment(name, checksum, "its zip has a password. Ask for it without one.")
        # Python unpacks the other methods with no bound on memory.
        if member.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
            return Attachment(name, checksum, "its zip uses a method that is not read. Ask for an ordinary zip.")
        if member.file_size > MOST_BYTES:
            return Attachment(name, checksum, f"it is over the limit of {MOST_BYTES / 10**6:g} MB. Split it.")
        self._unpack(member.file_size)
        try:
            with archive.open(member) as packed:
                return Attachment(name, packed.read(member.file_size + 1))
        except _ZIP_ERRORS:
            return Attachment(name, checksum, _DAMAGED)

    def _matching(self, name: str) -> str | None:
        """A slash may be part of a date, or may end a folder that the sender's program left in."""
        forms = (name.rpartition("\\")[2], without_folder(name))
        return next((form for form in forms if form and fnmatchcase(folded(form), self._pattern)), None)

    def _count(self) -> None:
        self.found += 1
        if self.found > MOST_FILES:
            raise _PastALimit(f"{MOST_FILES:,} files")

    def _unpack(self, size: int) -> None:
        self._unpacked += size
        if self._unpacked > MOST_BYTES_UNPACKED:
            raise _PastALimit(f"{MOST_BYTES_UNPACKED / 10**6:g} MB unpacked")


def _is_a_zip(content: bytes) -> bool:
    """A workbook is a zip too, and has one of these names in it."""
    return content.startswith(_ZIP) and b"PK\x05\x06" in content and not re.search(rb"Content_Types|mimetype", content)


def _name_of(part: Message) -> str:
    name = part.get_filename() or ""
    if name.isascii() and "=?" not in name:
        return name
    from imap_tools import MailAttachment

    return MailAttachment(part).filename
