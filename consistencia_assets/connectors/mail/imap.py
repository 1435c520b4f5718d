"""One folder of an IMAP mailbox, opened read-only."""

import imaplib
import re
import ssl
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from email.parser import HeaderParser
from itertools import pairwise
from typing import Any

from imap_tools import BaseMailBox, MailBox, MailBoxUnencrypted
from imap_tools.errors import MailboxFetchError, MailboxFolderSelectError, UnexpectedCommandStatusError

from consistencia_assets.connectors.mail.imap_url import parse_imap_url
from consistencia_assets.connectors.mail.mailbox import Envelope, Listing, Mailbox, is_from
from consistencia_assets.connectors.retrying import retry_transient
from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.foreign import code, foreign, kind_of
from consistencia_assets.core.settings import CONNECT_TIMEOUT, Settings

# Servers limit the length of a command, some to 8,000 characters.
_UIDS_IN_A_COMMAND = 500
_HEADERS = "RFC822.SIZE BODY.PEEK[HEADER.FIELDS (FROM MESSAGE-ID)]"
# The codes of RFC 5530 for a refusal that will pass.
_TRANSIENT = re.compile(r"\[(UNAVAILABLE|INUSE|LIMIT|SERVERBUG)\]")
_CODES = "UNAVAILABLE|INUSE|LIMIT|SERVERBUG|AUTHENTICATIONFAILED|AUTHORIZATIONFAILED|EXPIRED|NOPERM|NONEXISTENT"


class Imap(Mailbox):
    _box: BaseMailBox

    def __init__(self, url: str, label: str, settings: Settings, timeout: timedelta = CONNECT_TIMEOUT) -> None:
        super().__init__()
        self._url, self._label, self._settings, self._timeout = parse_imap_url(url, label), label, settings, timeout
        self.identity = f"{self._url.user} {self._url.host} {self._url.port} {self._url.folder}"
        self._open()

    def list_mails(self, senders: frozenset[str], position: str | None) -> Listing:
        validity, _, uid = (position or "").partition(":")
        # A folder that was made again has another UIDVALIDITY. One that came back from a backup may have the same,
        # and give out UIDs a second time.
        holds = validity == self._validity and uid.isdecimal() and (not self._next_uid or int(uid) < self._next_uid)
        last = int(uid) if holds else 0
        envelopes = []
        with self._as_faults():
            # 6:* has the highest UID in it, even if that is 5. Senders are not searched for: a server's index may lag.
            uids = sorted(uid for uid in self._search(f"{last + 1}:*") if uid > last)
            for start in range(0, len(uids), _UIDS_IN_A_COMMAND):
                for number, (size, text) in self._fetch(uids[start : start + _UIDS_IN_A_COMMAND], _HEADERS).items():
                    headers = HeaderParser().parsestr(text.decode(errors="replace"))
                    if is_from(senders, headers.get_all("From", [])):
                        envelopes.append(Envelope(f"{self._validity}:{number}", headers.get("Message-ID", ""), size))
        return Listing(envelopes, f"{self._validity}:{max(uids, default=last)}")

    def _download(self, envelopes: Sequence[Envelope]) -> Sequence[bytes | None]:
        uids = [int(envelope.id.partition(":")[2]) for envelope in envelopes]
        with self._as_faults():
            found = self._fetch(uids, "RFC822.SIZE BODY.PEEK[]")
        return [found[uid][1] if uid in found else None for uid in uids]

    @retry_transient
    def _open(self) -> None:
        url, seconds = self._url, self._timeout.total_seconds()
        with self._as_faults(), ExitStack() as stack:
            if url.is_encrypted:
                self._box = MailBox(url.host, url.port, seconds, ssl_context=self._verifying())
            else:
                self._box = MailBoxUnencrypted(url.host, url.port, seconds)
            stack.push(self._close)
            # LOGIN, which every server has, can only carry printable ASCII.
            is_plain = re.fullmatch(r"[ -~]+", url.user + url.password)
            (self._box.login if is_plain else self._box.login_utf8)(url.user, url.password, None)
            self._box.folder.set(url.folder, readonly=True)
            validity, next_uid = (self._box.client.response(name)[1][-1] for name in ("UIDVALIDITY", "UIDNEXT"))
            if not validity:
                raise SystemFault("mail", f"The folder of {self._label} has no lasting UIDs. Name another folder.")
            self._validity, self._next_uid = str(int(validity)), int(next_uid or 0)
            self.push(stack.pop_all())

    def _close(self, failure: type[BaseException] | None, *_: object) -> None:
        # After a failure, LOGOUT could wait for a second time-out.
        with suppress(OSError, imaplib.IMAP4.error):
            if not failure:
                self._box.client.logout()
        with suppress(OSError):
            self._box.client.shutdown()

    def _verifying(self) -> ssl.SSLContext:
        """Without a context, imaplib takes any certificate."""
        try:
            return ssl.create_default_context(cafile=self._url.ca_file)
        except OSError as error:
            cause = foreign(error.strerror, kind_of(error))
            raise Refused(f"The ca_file of {self._label} is no PEM file that can be read: {cause}.") from None

    def _search(self, uids: str) -> set[int]:
        return set(map(int, self._box.uids(f"UID {uids}", charset=None)))

    def _fetch(self, uids: Sequence[int], items: str) -> dict[int, tuple[int, bytes]]:
        """Each mail's size and text, by rising UID. imap-tools' own fetch skips in silence what a server leaves out."""
        status, answer = self._box.client.uid("FETCH", ",".join(map(str, uids)), f"(UID {items})")
        if status != "OK":
            raise MailboxFetchError((status, answer), "OK")
        found = dict(_fetched(answer))
        if lacking := [uid for uid in uids if uid not in found]:
            self._box.client.noop()  # Lets the server tell what was deleted meanwhile.
            if self._search(",".join(map(str, lacking))):
                raise SystemFault("mail", f"The server of {self._label} left a mail out. Try again.", transient=True)
        return {uid: found[uid] for uid in uids if uid in found}

    @contextmanager
    def _as_faults(self) -> Iterator[None]:
        try:
            yield
        except (OSError, imaplib.IMAP4.error, UnexpectedCommandStatusError) as error:
            raise self._fault(error) from None

    def _fault(self, error: Exception) -> SystemFault:
        said = error.command_result[1][-1] if isinstance(error, UnexpectedCommandStatusError) else error
        text = said.decode(errors="replace") if isinstance(said, bytes) else str(said)
        its_code = code(text.partition("[")[2].partition("]")[0], _CODES) or kind_of(error)
        cause = foreign(" ".join(self._settings.redact(text).split())[:300].rstrip("."), its_code)
        is_lost = isinstance(error, OSError | imaplib.IMAP4.abort | MailboxFetchError)
        if isinstance(error, ssl.SSLCertVerificationError):
            fix = "Check the host's name. For a private CA, end the URL with ?ca_file=FILE."
        elif isinstance(error, ssl.SSLError) and error.reason == "WRONG_VERSION_NUMBER":
            fix = "That port does not speak TLS. It is usually 993."
        elif is_lost or _TRANSIENT.search(text):
            return SystemFault("mail", f"Cannot read the mailbox of {self._label}: {cause}.", transient=True)
        elif isinstance(error, MailboxFolderSelectError):
            fix = "Check the folder's name in the URL."
        else:
            fix = "Check the user and the password in the URL. Some providers take only an app password."
        return SystemFault("mail", f"Cannot read the mailbox of {self._label}: {cause}. {fix}")


def _fetched(answer: Sequence[Any]) -> Iterator[tuple[int, tuple[int, bytes]]]:
    """imaplib gives a pair for each text, with what came before it, and then what came after it."""
    for item, after in pairwise(answer):
        if isinstance(item, tuple) and item[1]:
            numbers = dict(re.findall(rb"(UID|RFC822\.SIZE) (\d+)", item[0] + after))
            if len(numbers) == 2:
                yield int(numbers[b"UID"]), (int(numbers[b"RFC822.SIZE"]), item[1])
