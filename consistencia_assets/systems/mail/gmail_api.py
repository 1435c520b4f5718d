"""Requests to Gmail's API, through Google's client with the read-only scope."""

import os
import threading
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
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

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.foreign import foreign, kind_of
from consistencia_assets.core.google_credentials import is_credential_outage
from consistencia_assets.core.retrying import Retry, retry_transient
from consistencia_assets.core.settings import Settings

SCOPE = "https://www.googleapis.com/auth/gmail.readonly"
_PAGE = 500


class NotFound(SystemFault):
    """Of a mail or a position, this is no fault."""


class _OverQuota(Exception):
    """It is no `SystemFault`, so that the short retries of other faults leave it alone."""

    def __init__(self, fault: SystemFault) -> None:
        self.fault = fault


# A user's quota is 6,000 units a minute, which is 300 mails. Every program that reads the mailbox through the same
# project draws on it, and older projects have more, so only Gmail's refusal tells when it is used up. The pauses add
# up to three minutes. Each is short, or the other threads could spend a whole minute's quota while one of them waits.
_wait_for_quota = Retry(when=lambda error: isinstance(error, _OverQuota), attempts=62, first_pause=1, longest_pause=3)


def gmail_credentials(address: str, settings: Settings) -> Credentials:
    """Application Default Credentials or, for an emulator, none. A service account acts as the mailbox's user."""
    if settings.gmail_emulator_host:
        return AnonymousCredentials()
    if settings.google_application_credentials:  # It may come from `.env`, where Google's library does not look.
        os.environ["GOOGLE_APPLICATION_CREDENTIALS"] = str(settings.google_application_credentials)
    found: Credentials = google.auth.default(scopes=[SCOPE])[0]
    return found.with_subject(address) if isinstance(found, service_account.Credentials) else found


class GmailApi(ExitStack):
    """Open until the block ends. Threads may share it."""

    def __init__(self, address: str, label: str, settings: Settings, timeout: timedelta) -> None:
        super().__init__()
        self._address, self._label, self._settings, self._timeout = address, label, settings, timeout
        self._own = threading.local()
        with self._as_faults():
            self._credentials = gmail_credentials(address, settings)
        host = settings.gmail_emulator_host
        options = {"api_endpoint": host if "://" in host else f"http://{host}"} if host else None
        self._users = build("gmail", "v1", http=self._http(), client_options=options, static_discovery=True).users()
        self._messages = self._users.messages()

    def latest_history_id(self) -> str:
        return str(self._answer(self._users.getProfile(userId=self._address))["historyId"])

    def labels(self) -> list[Any]:
        return list(self._answer(self._users.labels().list(userId=self._address)).get("labels", ()))

    def search(self, query: str, label_id: str | None) -> Iterator[str]:
        """The ids of the mails outside spam and the bin, newest first."""
        return (mail["id"] for mail in self._pages(self._messages, "messages", q=query, labelIds=label_id))

    def history(self, start: str, kinds: list[str]) -> Iterator[Any]:
        return self._pages(self._users.history(), "history", startHistoryId=start, historyTypes=kinds)

    def mail(self, mail_id: str, **options: object) -> Any:
        """None if it has been deleted."""
        try:
            return self._answer(self._messages.get(userId=self._address, id=mail_id, **options))
        except NotFound:
            return None

    def _pages(self, resource: Any, name: str, **options: object) -> Iterator[Any]:
        token = None
        while True:
            page = self._answer(resource.list(userId=self._address, maxResults=_PAGE, pageToken=token, **options))
            yield from page.get(name, ())
            if not (token := page.get("nextPageToken")):
                return

    def _answer(self, request: Any) -> Any:
        try:
            return self._execute(request)
        except _OverQuota as refusal:
            raise refusal.fault from None

    @_wait_for_quota
    @retry_transient
    def _execute(self, request: Any) -> Any:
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

    def _fault(self, error: Exception) -> SystemFault | _OverQuota:
        status = error.status_code if isinstance(error, HttpError) else None
        cause = self._settings.redact(error.reason if isinstance(error, HttpError) else str(error))
        said = foreign(" ".join(cause.split())[:300].rstrip("."), f"HTTP {status:d}" if status else kind_of(error))
        message = f"Cannot read the Gmail account of {self._label}: {said}."
        is_refused = isinstance(error, auth.GoogleAuthError) and not is_credential_outage(error)
        content = error.content.lower() if isinstance(error, HttpError) else b""
        if status == 404:
            return NotFound("mail", message)
        if status == 429 or (status == 403 and b"ratelimitexceeded" in content):
            fix = "Its quota stayed used up for three minutes. See what else reads this mailbox, and try again."
            return _OverQuota(SystemFault("mail", f"{message} {fix}", transient=True))
        if status == 400 and b"failedprecondition" in content:
            # Gmail gives this answer now and then to a request that it accepts on the next try.
            fix = "If this lasts, check that the address has a Gmail mailbox, and that the credentials are its user's."
            return SystemFault("mail", f"{message} {fix}", transient=True)
        if is_refused and "expired or revoked" in cause:
            fix = (
                "The sign-in has expired or was revoked, so sign in again. Google ends it after 7 days while the"
                " OAuth app is external and in testing: see docs/mail.md."
            )
            return SystemFault("mail", f"{message} {fix}", remedy="sign in to the Gmail account again")
        if is_refused or status in (400, 401, 403):
            fix = "The credentials must be that user's, or delegated, with the scope gmail.readonly: see docs/mail.md."
            return SystemFault("mail", f"{message} {fix}")
        return SystemFault("mail", message, transient=status is None or status == 408 or status >= 500)
