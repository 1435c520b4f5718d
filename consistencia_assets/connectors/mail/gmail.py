"""A Gmail account, through Google's client with the read-only scope."""

import base64
import os
import re
import threading
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from datetime import timedelta
from http.client import HTTPException
from typing import Any

import google.auth
import httplib2  # type: ignore[import-untyped]
from google.auth import exceptions as auth
from google.auth.credentials import AnonymousCredentials, Credentials
from google.oauth2 import service_account
from google_auth_httplib2 import AuthorizedHttp  # type: ignore[import-untyped]
from googleapiclient.discovery import build
from googleapiclient.errors import HttpError

from consistencia_assets.connectors.google_credentials import is_credential_outage
from consistencia_assets.connectors.mail.mailbox import Envelope, Listing, Mailbox, is_from
from consistencia_assets.connectors.retrying import retry_transient
from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.foreign import foreign, kind_of
from consistencia_assets.core.settings import CONNECT_TIMEOUT, Settings

SCOPE = "https://www.googleapis.com/auth/gmail.readonly"
# A user's quota allows 50 requests a second.
_THREADS = 4
_PAGE = 500
_NOT_RECEIVED = {"SPAM", "TRASH", "DRAFT"}


class _NotFound(SystemFault):
    """Of a mail or a position, this is no fault."""


def gmail_credentials(address: str, settings: Settings) -> Credentials:
    """Application Default Credentials or, for an emulator, none. A service account acts as the mailbox's user."""
    if settings.gmail_emulator_host:
        return AnonymousCredentials()
    if settings.google_application_credentials:  # It may come from `.env`, where Google's library does not look.
        os.environ["GOOGLE_APPLICATION_CREDENTIALS"] = str(settings.google_application_credentials)
    found: Credentials = google.auth.default(scopes=[SCOPE])[0]
    return found.with_subject(address) if isinstance(found, service_account.Credentials) else found


class Gmail(Mailbox):
    def __init__(self, url: str, label: str, settings: Settings, timeout: timedelta = CONNECT_TIMEOUT) -> None:
        super().__init__()
        if not (found := re.fullmatch(r"gmail://([\w.+'-]+@[\w.-]+)/?", url.replace("%40", "@"))):
            raise Refused(f"{label} should be gmail://address, with no password and no folder.")
        self.identity = self._address = found[1].lower()
        self._label, self._settings, self._timeout = label, settings, timeout
        self._own = threading.local()
        with self._as_faults():
            self._credentials = gmail_credentials(self._address, settings)
        host = settings.gmail_emulator_host
        options = {"api_endpoint": host if "://" in host else f"http://{host}"} if host else None
        self._users = build("gmail", "v1", http=self._http(), client_options=options, static_discovery=True).users()
        self._messages = self._users.messages()
        self._threads = ThreadPoolExecutor(_THREADS)

    def __exit__(self, *failure: Any) -> None:
        self._threads.shutdown(cancel_futures=True)
        super().__exit__(*failure)

    def list_mails(self, senders: frozenset[str], position: str | None) -> Listing:
        # Taken first, so that a mail that comes meanwhile is listed again and not missed.
        now = self._answer(self._users.getProfile(userId=self._address))["historyId"]
        ids = self._changed_since(position) if position and position.isdecimal() else None
        if ids is None:
            query = " OR ".join(f"from:{sender}" for sender in sorted(senders))
            ids = [mail["id"] for mail in self._pages(self._messages, "messages", q=query)][::-1]
        described = filter(None, self._threads.map(self._described, dict.fromkeys(ids)))
        envelopes = [
            Envelope(mail["id"], "".join(_headers(mail, "message-id")[:1]), mail["sizeEstimate"])
            for mail in sorted(described, key=lambda mail: int(mail["internalDate"]))
            if _NOT_RECEIVED.isdisjoint(mail.get("labelIds", ())) and is_from(senders, _headers(mail, "from"))
        ]
        return Listing(envelopes, str(now))

    def _download(self, envelopes: Sequence[Envelope]) -> Sequence[bytes | None]:
        mails = self._threads.map(lambda envelope: self._mail(envelope.id, format="raw"), envelopes)
        return [base64.urlsafe_b64decode(mail["raw"] + "==") if mail else None for mail in mails]

    def _changed_since(self, position: str) -> list[str] | None:
        """The mails that came, or were taken out of spam or the bin. None: Gmail's history no longer goes so far."""
        ids, kinds = [], ["messageAdded", "labelRemoved"]
        try:
            for record in self._pages(self._users.history(), "history", startHistoryId=position, historyTypes=kinds):
                restored = [one for one in record.get("labelsRemoved", ()) if _NOT_RECEIVED & set(one["labelIds"])]
                ids += [one["message"]["id"] for one in (*record.get("messagesAdded", ()), *restored)]
        except _NotFound:
            return None
        return ids

    def _described(self, mail_id: str) -> Any:
        fields = "id,labelIds,internalDate,sizeEstimate,payload/headers"
        return self._mail(mail_id, format="metadata", metadataHeaders=["From", "Message-ID"], fields=fields)

    def _mail(self, mail_id: str, **options: object) -> Any:
        """None if it has been deleted."""
        try:
            return self._answer(self._messages.get(userId=self._address, id=mail_id, **options))
        except _NotFound:
            return None

    def _pages(self, resource: Any, name: str, **options: object) -> Iterator[Any]:
        token = None
        while True:
            page = self._answer(resource.list(userId=self._address, maxResults=_PAGE, pageToken=token, **options))
            yield from page.get(name, ())
            if not (token := page.get("nextPageToken")):
                return

    @retry_transient
    def _answer(self, request: Any) -> Any:
        with self._as_faults():
            answer = request.execute(http=self._http())
        if not isinstance(answer, dict):
            raise SystemFault("mail", f"Gmail's answer for {self._label} is not JSON. Try again.", transient=True)
        return answer

    def _http(self) -> Any:
        """One for each thread, since httplib2 cannot be shared."""
        if not hasattr(self._own, "http"):
            self._own.http = AuthorizedHttp(self._credentials, httplib2.Http(timeout=self._timeout.total_seconds()))
            self.callback(self._own.http.close)
        return self._own.http

    @contextmanager
    def _as_faults(self) -> Iterator[None]:
        try:
            yield
        except (HttpError, auth.GoogleAuthError, OSError, HTTPException, httplib2.HttpLib2Error) as error:
            if not isinstance(error, HttpError) and hasattr(self._own, "http"):
                self._own.http.close()  # It may be halfway through an answer.
            raise self._fault(error) from None

    def _fault(self, error: Exception) -> SystemFault:
        status = error.status_code if isinstance(error, HttpError) else None
        cause = self._settings.redact(error.reason if isinstance(error, HttpError) else str(error))
        said = foreign(" ".join(cause.split())[:300].rstrip("."), f"HTTP {status:d}" if status else kind_of(error))
        message = f"Cannot read the Gmail account of {self._label}: {said}."
        is_refused = isinstance(error, auth.GoogleAuthError) and not is_credential_outage(error)
        if status == 404:
            return _NotFound("mail", message)
        if status == 403 and isinstance(error, HttpError) and b"ratelimitexceeded" in error.content.lower():
            return SystemFault("mail", message, transient=True)
        if is_refused or status in (400, 401, 403):
            fix = "The credentials must be that user's, or delegated, with the scope gmail.readonly: see docs/mail.md."
            return SystemFault("mail", f"{message} {fix}")
        return SystemFault("mail", message, transient=status is None or status in (408, 429) or status >= 500)


def _headers(mail: Any, name: str) -> list[str]:
    return [header["value"] for header in mail.get("payload", {}).get("headers", ()) if header["name"].lower() == name]
