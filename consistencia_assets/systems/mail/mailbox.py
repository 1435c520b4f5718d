"""What IMAP and Gmail have in common."""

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

    # The mailbox's own. It never comes to stand for another mail.
    id: str
    # The header, or empty.
    message_id: str
    size: int
    # The address in From, in lower case.
    sender: str
    # Decoded, or empty.
    subject: str
    # When the server received the mail, in UTC. The header Date is not used, since the sender writes it.
    received_at: datetime


@dataclass(frozen=True)
class Listing:
    # In the order in which they arrived.
    envelopes: Sequence[Envelope]
    # From where to list what comes next.
    position: str
    # The ids that the caller knew and that are still in the mailbox. Only a listing with no position has them all.
    still_there: frozenset[str] = frozenset()


class Mailbox(ExitStack):
    """Open until the block ends. Each answer is complete, or it raises."""

    # Tells it from any other mailbox or folder. It holds no secret.
    identity: str

    @abstractmethod
    def list_mails(self, senders: frozenset[str], position: str | None, known: frozenset[str] = frozenset()) -> Listing:
        """The mails of those senders since the position, or all of their mails if the position no longer holds.

        A sender is an address or `*@domain`, in any case. A mail whose id is `known` gets no envelope.
        """

    @abstractmethod
    def _download(self, envelopes: Sequence[Envelope]) -> Sequence[bytes | None]:
        """None for a mail that has left the mailbox."""

    def download(self, envelopes: Sequence[Envelope]) -> Iterator[tuple[Envelope, bytes]]:
        """In the same order, without those that have left the mailbox since they were listed."""
        for group in _groups(envelopes):
            for envelope, mail in zip(group, self._download(group), strict=True):
                if mail is not None:
                    yield envelope, mail


def envelope_of(
    mail_id: str, headers: bytes, size: int, received_at: datetime, senders: frozenset[str]
) -> Envelope | None:
    """None if the mail is not from one of the senders."""
    parsed = HeaderParser().parsestr(headers.decode(errors="replace"))
    if not (sender := _allowed_sender(senders, parsed.get_all("From", []))):
        return None
    return Envelope(
        mail_id, parsed.get("Message-ID", ""), size, sender, _decoded(parsed.get("Subject", "")), received_at
    )


def _decoded(subject: str) -> str:
    try:
        return str(policy.default.header_fetch_parse("Subject", subject)).strip()
    except UnicodeError:  # It encodes no valid text. A subject must not stop a feed, so it stays as it was written.
        return " ".join(subject.split())


def _allowed_sender(senders: frozenset[str], headers: Sequence[str]) -> str | None:
    """Every address in From must be allowed, since a display name that is not in quotes is parsed as one too."""
    try:
        addresses = [address.lower() for _, address in getaddresses(list(headers)) if "@" in address]
    except RecursionError:  # On comments within comments. A stranger's mail must not stop a feed.
        return None
    allowed = {sender.lower() for sender in senders}
    if addresses and all({address, f"*@{address.rpartition('@')[2]}"} & allowed for address in addresses):
        return addresses[-1]  # A display name comes before the address.
    return None


def _groups(envelopes: Sequence[Envelope]) -> Iterator[Sequence[Envelope]]:
    start = size = 0
    for end, envelope in enumerate(envelopes, 1):
        size += envelope.size
        if size >= _BYTES_IN_A_GROUP or end - start == _MAILS_IN_A_GROUP or end == len(envelopes):
            yield envelopes[start:end]
            start, size = end, 0
