"""A Gmail account, or one of its labels, as a mailbox.

The quota counts requests, so each mail is fetched as seldom as possible. A *listing* here is one search for new mails.
It gives an *envelope* for each, with the mail's id, sender, subject and time, and the mails are downloaded afterwards.
"""

import base64
import re
import tempfile
import threading
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta
from itertools import islice
from os import SEEK_END
from urllib.parse import unquote

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.settings import CONNECT_TIMEOUT, Settings
from consistencia_assets.systems.mail.gmail_api import GmailApi, NotFound
from consistencia_assets.systems.mail.mailbox import HEADERS, Envelope, Listing, Mailbox, envelope_of

_URL = re.compile(r"gmail://(?P<address>[\w.+'-]+(?:@|%40)[\w.-]+)(?:/(?P<label>[^?#]*))?")
_THREADS = 4
# A mail with one of these labels is never read.
_NOT_RECEIVED = {"SPAM", "TRASH", "DRAFT"}
# A complete mail costs as much quota as its headers do. So a listing fetches all of it, and holds it in a temporary
# file until it is downloaded. Past these sizes, a listing fetches only the headers, and the download is a second
# request.
_MOST_BYTES_OF_A_HELD_MAIL = 10_000_000
_MOST_BYTES_HELD = 250_000_000


class Gmail(Mailbox):
    """The mailbox at a `gmail://` URL. A position is a history id, Gmail's number for a place in its log of changes.

    `label` is the name of the connection, for messages, and has nothing to do with Gmail's labels.
    """

    def __init__(self, url: str, label: str, settings: Settings, timeout: timedelta = CONNECT_TIMEOUT) -> None:
        super().__init__()
        if not (found := _URL.fullmatch(url)):
            raise Refused(f"{label} should be gmail://address or gmail://address/label, with no password.")
        address, self._label = unquote(found["address"]).lower(), label
        self._gmail_label = unquote(found["label"] or "").strip("/").casefold()
        self.identity = f"{address} {self._gmail_label}".rstrip()
        self._api = self.enter_context(GmailApi(address, label, settings, timeout))
        self._held_file = self.enter_context(tempfile.TemporaryFile())  # noqa: SIM115
        # The start and the length of each mail in that file, by its id.
        self._held: dict[str, tuple[int, int]] = {}
        self._held_bytes, self._held_lock = 0, threading.Lock()
        self._threads = ThreadPoolExecutor(_THREADS)
        self.callback(self._threads.shutdown, cancel_futures=True)

    def list_mails(self, senders: frozenset[str], position: str | None, known: frozenset[str] = frozenset()) -> Listing:
        """Lists the senders' mails whose ids are not `known`, and gives the position for the next listing.

        It lists only the mails since `position` if Gmail's history still reaches back to it. Otherwise it lists all of
        them, and also tells which of the `known` ones are still there.
        """
        # The position is taken first, so that a mail that arrives meanwhile is listed twice, and is not missed.
        now, label_id = self._api.latest_history_id(), self._label_id()
        terms = [f"from:{sender.removeprefix('*')}" for sender in sorted(senders)]
        changed = self._changed_since(position, label_id) if position and position.isdecimal() else None
        if changed is None:
            # There is no position, or Gmail's history no longer reaches it. A search gives the newest mail first.
            ids = list(self._api.search(" OR ".join(terms), label_id))[::-1]
            still_there = known.intersection(ids)
        else:
            # Gmail's search may not know the newest mails yet. So it is asked only which mails are from other senders,
            # and any mail that it does not know is fetched.
            others = set(islice(self._api.search(" ".join(f"-{term}" for term in terms), label_id), len(changed)))
            ids, still_there = [mail_id for mail_id in changed if mail_id not in others], frozenset()
        new = [mail_id for mail_id in dict.fromkeys(ids) if mail_id not in known]
        large = set(self._api.search(f"larger:{_MOST_BYTES_OF_A_HELD_MAIL}", label_id)) if new else set()
        found = self._threads.map(lambda mail_id: self._envelope(mail_id, mail_id in large, senders, label_id), new)
        return Listing(sorted(filter(None, found), key=lambda envelope: envelope.received_at), now, still_there)

    def _download(self, envelopes: Sequence[Envelope]) -> Sequence[bytes | None]:
        return list(self._threads.map(self._raw_mail, (envelope.id for envelope in envelopes)))

    def _label_id(self) -> str | None:
        """The id of the Gmail label that the URL names, or None if the URL names none."""
        if not self._gmail_label:
            return None
        for label in self._api.labels():
            if label["name"].casefold() == self._gmail_label and label["id"] not in _NOT_RECEIVED:
                return str(label["id"])
        raise SystemFault(
            "mail",
            f"The Gmail account of {self._label} has no such label. Check the label's name in the URL."
            " Spam, trash and drafts are never read.",
        )

    def _changed_since(self, position: str, label_id: str | None) -> list[str] | None:
        """The ids of the mails that arrived, got the label, or left spam or the trash since the position.

        It is None if Gmail's history no longer goes back that far.
        """
        ids = []
        try:
            for record in self._api.history(position, ["messageAdded", "labelAdded", "labelRemoved"]):
                labelled = [change for change in record.get("labelsAdded", ()) if label_id in change["labelIds"]]
                restored = [
                    change for change in record.get("labelsRemoved", ()) if _NOT_RECEIVED & set(change["labelIds"])
                ]
                ids += [change["message"]["id"] for change in (*record.get("messagesAdded", ()), *labelled, *restored)]
        except NotFound:
            return None
        return ids

    def _envelope(self, mail_id: str, is_large: bool, senders: frozenset[str], label_id: str | None) -> Envelope | None:
        """Fetches a mail's envelope, and holds the mail for `download` if there is room.

        It is None for a mail that is deleted, is outside the label, or is from another sender.
        """
        if is_large or self._held_bytes >= _MOST_BYTES_HELD:
            mail = self._api.mail(mail_id, format="metadata", metadataHeaders=list(HEADERS))
        else:
            mail = self._api.mail(mail_id, format="raw")
        labels = set(mail.get("labelIds", ())) if mail else set()
        if not mail or labels & _NOT_RECEIVED or (label_id and label_id not in labels):
            return None
        # Gmail has sent either the complete mail, whose headers end at the first blank line, or only the headers.
        if text := _decode_raw(mail.get("raw", "")):
            headers, size = re.split(rb"\r?\n\r?\n", text, maxsplit=1)[0], len(text)
        else:
            lines = (
                f"{header['name']}: {header['value']}\r\n" for header in mail.get("payload", {}).get("headers", ())
            )
            headers, size = "".join(lines).encode(errors="replace"), mail["sizeEstimate"]
        received_at = datetime.fromtimestamp(int(mail["internalDate"]) / 1000, UTC)
        if (envelope := envelope_of(mail_id, headers, size, received_at, senders)) and text:
            with self._held_lock:
                self._held[mail_id] = self._held_file.seek(0, SEEK_END), len(text)
                self._held_bytes += self._held_file.write(text)
        return envelope

    def _raw_mail(self, mail_id: str) -> bytes | None:
        """The mail's bytes, from the temporary file if they are held there. It is None if the mail has been deleted."""
        if mail_id not in self._held:
            mail = self._api.mail(mail_id, format="raw")
            return _decode_raw(mail["raw"]) if mail else None
        start, length = self._held[mail_id]
        with self._held_lock:
            self._held_file.seek(start)
            return self._held_file.read(length)


def _decode_raw(raw: str) -> bytes:
    """Decodes Gmail's base64, which may lack its padding. Python ignores any padding that is not needed."""
    return base64.urlsafe_b64decode(raw + "==")
