"""The interface of a mailbox, and the code that IMAP and Gmail share.

A *listing* here finds which mails a mailbox has, without downloading them. A *position* is a text, in the mailbox's own
format, that says how far a listing got.
"""

from abc import abstractmethod
from collections.abc import Iterator, Sequence
from contextlib import ExitStack
from dataclasses import dataclass
from datetime import datetime
from email import policy
from email.parser import HeaderParser
from email.utils import getaddresses

# The headers that an envelope is made from.
HEADERS = ("From", "Message-ID", "Subject")
# Mails are downloaded in groups, which are held in memory.
_MAILS_IN_A_GROUP = 200
_BYTES_IN_A_GROUP = 16_000_000


@dataclass(frozen=True)
class Envelope:
    """What is known of a mail before it is downloaded."""

    # The mailbox's own id for the mail. It is never reused for another mail.
    id: str
    # The header Message-ID, or an empty text.
    message_id: str
    # In bytes.
    size: int
    # The address in From, in lower case.
    sender: str
    # The decoded subject, or an empty text.
    subject: str
    # When the server received the mail, in UTC. The header Date is not used, since the sender writes it.
    received_at: datetime


@dataclass(frozen=True)
class Listing:
    """The result of listing a mailbox."""

    # The new mails, in the order in which they arrived.
    envelopes: Sequence[Envelope]
    # How far the mailbox has been listed. Given this, the next listing has only the mails that have arrived since.
    position: str
    # Those of the caller's known ids that are still in the mailbox. The set is complete only if no position was given.
    still_there: frozenset[str] = frozenset()


class Mailbox(ExitStack):
    """An open mailbox, which closes with the `with` block. Each method's answer is complete, or the method raises."""

    # A text that tells this mailbox, or folder, from any other. It holds no secret.
    identity: str

    @abstractmethod
    def list_mails(self, senders: frozenset[str], position: str | None, known: frozenset[str] = frozenset()) -> Listing:
        """The mails of those senders since the position, or all of their mails if the position no longer holds.

        A sender is an address or `*@domain`, in any case. A mail whose id is `known` gets no envelope.
        """

    @abstractmethod
    def _download(self, envelopes: Sequence[Envelope]) -> Sequence[bytes | None]:
        """The raw bytes of each mail in the same order, with None for a mail that has left the mailbox."""

    def download(self, envelopes: Sequence[Envelope]) -> Iterator[tuple[Envelope, bytes]]:
        """Streams each mail's raw bytes with its envelope, in order.

        It skips a mail that has left since it was listed.
        """
        for group in _download_groups(envelopes):
            for envelope, mail in zip(group, self._download(group), strict=True):
                if mail is not None:
                    yield envelope, mail


def envelope_of(
    mail_id: str, headers: bytes, size: int, received_at: datetime, senders: frozenset[str]
) -> Envelope | None:
    """Parses a mail's headers into its envelope. It returns None if the mail is not from one of the senders."""
    parsed = HeaderParser().parsestr(headers.decode(errors="replace"))
    if not (sender := _allowed_sender(senders, parsed.get_all("From", []))):
        return None
    return Envelope(
        mail_id, parsed.get("Message-ID", ""), size, sender, _decode_subject(parsed.get("Subject", "")), received_at
    )


def _decode_subject(subject: str) -> str:
    try:
        return str(policy.default.header_fetch_parse("Subject", subject)).strip()
    # The header encodes no valid text. A subject must not stop a feed, so it stays as it was written.
    except UnicodeError:
        return " ".join(subject.split())


def _allowed_sender(senders: frozenset[str], headers: Sequence[str]) -> str | None:
    """The sender's address, given the mail's From headers, or None if it is not among `senders`.

    Every address in From must be allowed, because a display name that is not in quotes is parsed as an address too.
    """
    try:
        addresses = [address.lower() for _, address in getaddresses(list(headers)) if "@" in address]
    except RecursionError:  # The parser fails on deeply nested comments. A stranger's mail must not stop a feed.
        return None
    allowed = {sender.lower() for sender in senders}
    if addresses and all({address, f"*@{address.rpartition('@')[2]}"} & allowed for address in addresses):
        return addresses[-1]  # A display name comes before the address.
    return None


def _download_groups(envelopes: Sequence[Envelope]) -> Iterator[Sequence[Envelope]]:
    """Splits the mails, in order, into groups that are small enough to hold in memory."""
    start = size = 0
    for end, envelope in enumerate(envelopes, 1):
        size += envelope.size
        if size >= _BYTES_IN_A_GROUP or end - start == _MAILS_IN_A_GROUP or end == len(envelopes):
            yield envelopes[start:end]
            start, size = end, 0
