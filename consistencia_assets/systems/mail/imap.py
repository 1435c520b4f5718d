"""One folder of an IMAP mailbox, which is opened read-only.

IMAP numbers a folder's mails with rising UIDs, which hold as long as the folder keeps its UIDVALIDITY. So a position,
which says how far the folder has been listed, is `UIDVALIDITY:UID`. A mail's id is that followed by the time of its
arrival. A `Listing` has the envelopes (the headers) of new mails, the next position, and the known ids that were seen.
"""

import base64
import imaplib
import re
import ssl
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from itertools import pairwise
from typing import Any, NamedTuple

from imap_tools import BaseMailBox, MailBox, MailBoxUnencrypted
from imap_tools.errors import MailboxFetchError, MailboxFolderSelectError, UnexpectedCommandStatusError

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.foreign import error_code, foreign, kind_of
from consistencia_assets.core.redaction import redact
from consistencia_assets.core.retrying import retry_transient
from consistencia_assets.core.settings import CONNECT_TIMEOUT, Settings
from consistencia_assets.systems.mail.imap_url import parse_imap_url
from consistencia_assets.systems.mail.mailbox import HEADERS, Envelope, Listing, Mailbox, envelope_of

# Servers limit the length of a command, some to 8,000 characters.
_UIDS_IN_A_COMMAND = 500
# A search is answered in one line, and imaplib refuses a line of over 1,000,000 bytes. A UID takes up to 11.
_UIDS_IN_A_SEARCH = 50_000
# The codes of RFC 5530 for a refusal that will pass.
_TRANSIENT = re.compile(r"\[(UNAVAILABLE|INUSE|LIMIT|SERVERBUG)\]")
# The server's codes that an alert may quote, because they hold no data.
_CODES = "UNAVAILABLE|INUSE|LIMIT|SERVERBUG|AUTHENTICATIONFAILED|AUTHORIZATIONFAILED|EXPIRED|NOPERM|NONEXISTENT"


class _Fetched(NamedTuple):
    """One mail's size and time of arrival, and the section of it that was asked for."""

    size: int
    received_at: datetime
    text: bytes


class Imap(Mailbox):
    """The mailbox at an `imap://` or `imaps://` URL. `label` is the name of the connection, for messages."""

    # `_open` sets these. `_next_uid` is 0 if the server does not state it.
    _box: BaseMailBox
    _mail_count: int
    _validity: str
    _next_uid: int

    def __init__(self, url: str, label: str, settings: Settings, timeout: timedelta = CONNECT_TIMEOUT) -> None:
        super().__init__()
        self._url, self._label, self._settings, self._timeout = parse_imap_url(url, label), label, settings, timeout
        self.identity = f"{self._url.user} {self._url.host} {self._url.port} {self._url.folder}"
        # The access token, in each form that a server might repeat. It is not a setting, so it must be redacted here.
        self._tokens: list[str] = []
        self._open()

    def list_mails(self, senders: frozenset[str], position: str | None, known: frozenset[str] = frozenset()) -> Listing:
        """Lists the senders' mails whose ids are not in `known`.

        It starts after `position` if that is still valid for the folder, and otherwise at the first mail.
        """
        validity, _, uid = (position or "").partition(":")
        # A folder that was created again has another UIDVALIDITY. One that was restored from a backup may have the
        # same, and give out UIDs a second time. That shows when the folder's next UID is not above the position's.
        is_current = (
            validity == self._validity and uid.isdecimal() and (not self._next_uid or int(uid) < self._next_uid)
        )
        last = int(uid) if is_current else 0
        envelopes = []
        with self._translating_errors():
            # The server is not asked to search by sender, because its index may lag.
            uids = self._uids_after(last)
            # The ids of the known mails that are still in the folder, by UID.
            present = self._known_among(uids, known)
            for some in _in_commands([uid for uid in uids if uid not in present]):
                for number, mail in self._fetch(some, f"HEADER.FIELDS ({' '.join(HEADERS)})").items():
                    if (mail_id := self._id(number, mail.received_at)) in known:
                        present[number] = mail_id
                    elif envelope := envelope_of(mail_id, mail.text, mail.size, mail.received_at, senders):
                        envelopes.append(envelope)
        return Listing(envelopes, f"{self._validity}:{max(uids, default=last)}", frozenset(present.values()))

    def _download(self, envelopes: Sequence[Envelope]) -> Sequence[bytes | None]:
        """The bytes of each mail, in order, with None for one that has been deleted."""
        uids = [int(envelope.id.split(":")[1]) for envelope in envelopes]
        with self._translating_errors():
            found = self._fetch(uids, "")
        return [found[uid].text if uid in found else None for uid in uids]

    def _id(self, uid: int, received_at: datetime) -> str:
        """A mail's id.

        The time tells apart two mails that got the same UID, before and after a restore from a backup.
        """
        return f"{self._validity}:{uid}:{received_at.timestamp():.0f}"

    def _uids_after(self, last: int) -> list[int]:
        """Every UID above `last`, in rising order."""
        # UIDs may lie far apart, so each range ends at the UID of every 50,000th mail, and not at a round number.
        # A search for a bare number gives the UID of the mail at that place in the folder.
        places = range(_UIDS_IN_A_SEARCH, self._mail_count, _UIDS_IN_A_SEARCH)
        ends = sorted(uid for place in places for uid in self._search(str(place)) if uid > last)
        ranges = [f"UID {after + 1}:{end}" for after, end in zip([last, *ends], [*ends, "*"], strict=True)]
        # The range 6:* includes the highest UID even if that is 5, so the results are filtered again.
        return sorted({uid for bounds in ranges for uid in self._search(bounds) if uid > last})

    def _known_among(self, uids: Sequence[int], known: frozenset[str]) -> dict[int, str]:
        """Those of the `known` ids that belong to these UIDs, by UID.

        An id ends in the mail's time of arrival, so that time is fetched. The server has it in its index, and opens no
        mail.
        """
        starts, found = {mail_id.rpartition(":")[0] for mail_id in known}, {}
        for some in _in_commands([uid for uid in uids if f"{self._validity}:{uid}" in starts]):
            for line in self._answer_to_fetch(some, "INTERNALDATE"):
                items = _parse_items(line or b"")
                if b"UID" in items and b"INTERNALDATE" in items:
                    found[int(items[b"UID"])] = self._id(int(items[b"UID"]), _received_at(items))
        return {uid: mail_id for uid, mail_id in found.items() if mail_id in known}

    @retry_transient
    def _open(self) -> None:
        """Connects, signs in and selects the folder. A failed try leaves nothing open."""
        url, seconds = self._url, self._timeout.total_seconds()
        with self._translating_errors(), ExitStack() as stack:
            if url.is_encrypted:
                self._box = MailBox(url.host, url.port, seconds, ssl_context=self._tls_context())
            else:
                self._box = MailBoxUnencrypted(url.host, url.port, seconds)
            stack.push(self._close)
            self._sign_in()
            # imaplib gives each answer as its status and a list of values, of which the last is the latest.
            self._mail_count = int(self._box.folder.set(url.folder, readonly=True)[1][-1] or 0)
            validity, next_uid = (self._box.client.response(name)[1][-1] for name in ("UIDVALIDITY", "UIDNEXT"))
            if not validity:
                raise SystemFault("mail", f"The folder of {self._label} has no lasting UIDs. Name another folder.")
            self._validity, self._next_uid = str(int(validity)), int(next_uid or 0)
            self.push(stack.pop_all())

    def _sign_in(self) -> None:
        """Signs in with an OAuth token if the URL asks for that, and otherwise with the password."""
        url = self._url
        if url.oauth:
            from consistencia_assets.systems.mail.imap_token import access_token

            token = access_token(url.oauth, url.password, url.ca_file, self._label, self._settings, self._timeout)
            # The second form is the line that XOAUTH2 sends to the server.
            self._tokens = [token, base64.b64encode(f"user={url.user}\1auth=Bearer {token}\1\1".encode()).decode()]
            self._box.xoauth2(url.user, token, None)
        elif re.fullmatch(r"[ -~]+", url.user + url.password):
            self._box.login(url.user, url.password, None)
        else:  # LOGIN, which every server has, can only carry printable ASCII.
            self._box.login_utf8(url.user, url.password, None)

    def _close(self, failure: type[BaseException] | None, *_: object) -> None:
        """Ends the connection.

        As an exit callback, it is given the type of the exception that ended the block, if any.
        """
        # After a failure, LOGOUT could wait for a second time-out.
        with suppress(OSError, imaplib.IMAP4.error):
            if not failure:
                self._box.client.logout()
        with suppress(OSError):
            self._box.client.shutdown()

    def _tls_context(self) -> ssl.SSLContext:
        """A TLS context that verifies the server. Without one, imaplib accepts any certificate."""
        try:
            return ssl.create_default_context(cafile=self._url.ca_file)
        except OSError as error:
            cause = foreign(error.strerror, kind_of(error))
            raise Refused(f"The ca_file of {self._label} is no PEM file that can be read: {cause}.") from None

    def _search(self, criteria: str) -> set[int]:
        """The UIDs of the mails that match the criteria of an IMAP SEARCH."""
        return set(map(int, self._box.uids(criteria, charset=None)))

    def _answer_to_fetch(self, uids: Sequence[int], items: str) -> Sequence[Any]:
        """Fetches these items of the mails, and returns the answer as imaplib gives it."""
        status, answer = self._box.client.uid("FETCH", ",".join(map(str, uids)), f"(UID {items})")
        if status != "OK":
            raise MailboxFetchError((status, answer), "OK")
        return answer

    def _fetch(self, uids: Sequence[int], section: str) -> dict[int, _Fetched]:
        """Fetches one section of each mail, by UID. An empty section is the complete mail.

        It raises if the server leaves out a mail that still exists. The fetch of imap-tools would skip that in silence.
        """
        found = dict(_parse_fetched(self._answer_to_fetch(uids, f"RFC822.SIZE INTERNALDATE BODY.PEEK[{section}]")))
        if lacking := [uid for uid in uids if uid not in found]:
            self._box.client.noop()  # This lets the server report what was deleted meanwhile.
            if self._search(f"UID {','.join(map(str, lacking))}"):
                raise SystemFault("mail", f"The server of {self._label} left a mail out. Try again.", transient=True)
        return {uid: found[uid] for uid in uids if uid in found}

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (OSError, imaplib.IMAP4.error, UnexpectedCommandStatusError) as error:
            raise self._translate(error) from None

    def _translate(self, error: Exception) -> SystemFault:
        """Our error for one of the libraries', with advice, and with whether another try may succeed."""
        answer_text = error.command_result[1][-1] if isinstance(error, UnexpectedCommandStatusError) else error
        text = answer_text.decode(errors="replace") if isinstance(answer_text, bytes) else str(answer_text)
        text = redact(text, tokens=self._tokens)
        code = error_code(text.partition("[")[2].partition("]")[0], _CODES) or kind_of(error)
        cause = foreign(" ".join(self._settings.redact(text).split())[:300].rstrip("."), code)
        is_lost = isinstance(error, OSError | imaplib.IMAP4.abort | MailboxFetchError)
        if isinstance(error, ssl.SSLCertVerificationError):
            advice = "Check the host's name. For a private CA, end the URL with ?ca_file=FILE."
        elif isinstance(error, ssl.SSLError) and error.reason == "WRONG_VERSION_NUMBER":
            advice = "That port does not speak TLS. It is usually 993."
        elif is_lost or _TRANSIENT.search(text):
            return SystemFault("mail", f"Cannot read the mailbox of {self._label}: {cause}.", transient=True)
        elif isinstance(error, MailboxFolderSelectError):
            advice = "Check the folder's name in the URL."
        elif self._url.oauth:
            advice = "Check the user and the scope in the URL, and that the application may read this mailbox by IMAP."
        else:
            advice = "Check the user and the password in the URL. Some providers take only an app password, or OAuth."
        return SystemFault("mail", f"Cannot read the mailbox of {self._label}: {cause}. {advice}")


def _in_commands(uids: Sequence[int]) -> Iterator[Sequence[int]]:
    """Splits the UIDs into batches that each fit in one command."""
    return (uids[start : start + _UIDS_IN_A_COMMAND] for start in range(0, len(uids), _UIDS_IN_A_COMMAND))


def _parse_fetched(answer: Sequence[Any]) -> Iterator[tuple[int, _Fetched]]:
    """The UID and the content of each mail in the answer to a FETCH.

    For each mail, imaplib gives a pair of the items before its text and the text itself, and then the items after it.
    """
    for item, after in pairwise(answer):
        # A mail counts only with its text and all three items: its UID, its size and its time of arrival.
        if isinstance(item, tuple) and item[1] and len(items := _parse_items(item[0] + after)) == 3:
            yield int(items[b"UID"]), _Fetched(int(items[b"RFC822.SIZE"]), _received_at(items), item[1])


def _parse_items(line: bytes) -> dict[bytes, bytes]:
    """The UID, the size and the time of arrival that a line of an answer has, by their names in IMAP."""
    return dict(re.findall(rb'(UID|RFC822\.SIZE|INTERNALDATE) (\d+|"[^"]+")', line))


def _received_at(items: dict[bytes, bytes]) -> datetime:
    """When the server received the mail, in UTC, from the items of `_parse_items`."""
    moment = parsedate_to_datetime(items[b"INTERNALDATE"].decode().strip('" '))
    # The zone -0000 is parsed as no zone.
    return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
