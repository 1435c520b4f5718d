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
_PAGE_SIZE = 500


class NotFound(SystemFault):
    """Gmail answered 404. For a mail or a history id that is an ordinary outcome, which the caller handles."""


class _OverQuota(Exception):
    """Gmail's quota is used up. `error` is raised if it stays so.

    This is not a `SystemFault`, so that the short retries of other failures leave it to `_wait_for_quota`.
    """

    def __init__(self, error: SystemFault) -> None:
        self.error = error


# A user's quota is 6,000 units a minute, which is 300 mails. Every program that reads the mailbox through the same
# project draws on it, and older projects have more, so only Gmail's refusal tells when it is used up. The pauses add
# up to three minutes. Each pause is short, since during a long one the other threads could use up the renewed quota.
_wait_for_quota = Retry(when=lambda error: isinstance(error, _OverQuota), attempts=62, first_pause=1, longest_pause=3)


def gmail_credentials(address: str, settings: Settings) -> Credentials:
    """Application Default Credentials or, for an emulator, none. A service account acts as the mailbox's user."""
    if settings.gmail_emulator_host:
        return AnonymousCredentials()
    # The setting may come from `.env`, where Google's library does not look.
    if settings.google_application_credentials:
        os.environ["GOOGLE_APPLICATION_CREDENTIALS"] = str(settings.google_application_credentials)
    found: Credentials = google.auth.default(scopes=[SCOPE])[0]
    return found.with_subject(address) if isinstance(found, service_account.Credentials) else found


class GmailApi(ExitStack):
    """The requests that a mailbox makes for one address. It closes with the `with` block, and threads may share it.

    `label` is the mailbox's name in error messages. It has nothing to do with Gmail's labels.
    """

    def __init__(self, address: str, label: str, settings: Settings, timeout: timedelta) -> None:
        super().__init__()
        self._address, self._label, self._settings, self._timeout = address, label, settings, timeout
        self._per_thread = threading.local()
        with self._translating_errors():
            self._credentials = gmail_credentials(address, settings)
        host = settings.gmail_emulator_host
        options = {"api_endpoint": host if "://" in host else f"http://{host}"} if host else None
        self._users = build("gmail", "v1", http=self._http(), client_options=options, static_discovery=True).users()
        self._messages = self._users.messages()

    def latest_history_id(self) -> str:
        """The mailbox's present place in its history of changes."""
        return str(self._answer(self._users.getProfile(userId=self._address))["historyId"])

    def labels(self) -> list[Any]:
        """The account's labels, each with an `id` and a `name`."""
        return list(self._answer(self._users.labels().list(userId=self._address)).get("labels", ()))

    def search(self, query: str, label_id: str | None) -> Iterator[str]:
        """The ids of the mails that match a Gmail search, outside spam and the trash, newest first."""
        return (mail["id"] for mail in self._pages(self._messages, "messages", q=query, labelIds=label_id))

    def history(self, start: str, kinds: list[str]) -> Iterator[Any]:
        """The records of these kinds of change since the history id `start`.

        It raises NotFound if `start` is too old.
        """
        return self._pages(self._users.history(), "history", startHistoryId=start, historyTypes=kinds)

    def mail(self, mail_id: str, **options: object) -> Any:
        """Gmail's JSON for one mail, or None if the mail has been deleted."""
        try:
            return self._answer(self._messages.get(userId=self._address, id=mail_id, **options))
        except NotFound:
            return None

    def _pages(self, resource: Any, name: str, **options: object) -> Iterator[Any]:
        """The items under `name` in every page of the resource's listing."""
        token = None
        while True:
            page = self._answer(resource.list(userId=self._address, maxResults=_PAGE_SIZE, pageToken=token, **options))
            yield from page.get(name, ())
            if not (token := page.get("nextPageToken")):
                return

    def _answer(self, request: Any) -> Any:
        """Executes the request with retries, and returns its JSON."""
        try:
            return self._execute(request)
        except _OverQuota as refusal:
            raise refusal.error from None

    @_wait_for_quota
    @retry_transient
    def _execute(self, request: Any) -> Any:
        """One try at the request.

        Its decorators repeat it after a transient failure, and while the quota is used up.
        """
        with self._translating_errors():
            answer = request.execute(http=self._http())
        if not isinstance(answer, dict):
            raise SystemFault("mail", f"Gmail's answer for {self._label} is not JSON. Try again.", transient=True)
        return answer

    def _http(self) -> Any:
        """This thread's HTTP client. httplib2 cannot be shared between threads."""
        if not hasattr(self._per_thread, "http"):
            self._per_thread.http = AuthorizedHttp(
                self._credentials, httplib2.Http(timeout=self._timeout.total_seconds())
            )
            self.callback(self._per_thread.http.close)
        return self._per_thread.http

    @contextmanager
    def _translating_errors(self) -> Iterator[None]:
        try:
            yield
        except (HttpError, auth.GoogleAuthError, OSError, HTTPException, httplib2.HttpLib2Error) as error:
            if not isinstance(error, HttpError) and hasattr(self._per_thread, "http"):
                self._per_thread.http.close()  # The connection may be halfway through an answer.
            raise self._translate(error) from None

    def _translate(self, error: Exception) -> SystemFault | _OverQuota:
        """Our error for one of Google's libraries, with advice, and with whether another try may succeed."""
        status = error.status_code if isinstance(error, HttpError) else None
        cause = self._settings.redact(error.reason if isinstance(error, HttpError) else str(error))
        detail = foreign(" ".join(cause.split())[:300].rstrip("."), f"HTTP {status:d}" if status else kind_of(error))
        message = f"Cannot read the Gmail account of {self._label}: {detail}."
        is_refused = isinstance(error, auth.GoogleAuthError) and not is_credential_outage(error)
        content = error.content.lower() if isinstance(error, HttpError) else b""
        if status == 404:
            return NotFound("mail", message)
        if status == 429 or (status == 403 and b"ratelimitexceeded" in content):
            advice = "Its quota stayed used up for three minutes. See what else reads this mailbox, and try again."
            return _OverQuota(SystemFault("mail", f"{message} {advice}", transient=True))
        if status == 400 and b"failedprecondition" in content:
            # Gmail gives this answer now and then to a request that it accepts on the next try.
            advice = (
                "If this lasts, check that the address has a Gmail mailbox, and that the credentials are its user's."
            )
            return SystemFault("mail", f"{message} {advice}", transient=True)
        if is_refused and "expired or revoked" in cause:
            advice = (
                "The sign-in has expired or was revoked, so sign in again. Google ends it after 7 days while the"
                " OAuth app is external and in testing: see docs/how-to/connect-a-mailbox.md."
            )
            return SystemFault("mail", f"{message} {advice}", remedy="sign in to the Gmail account again")
        if is_refused or status in (400, 401, 403):
            advice = (
                "The credentials must be that user's, or delegated, with the scope gmail.readonly:"
                " see docs/how-to/connect-a-mailbox.md."
            )
            return SystemFault("mail", f"{message} {advice}")
        return SystemFault("mail", message, transient=status is None or status == 408 or status >= 500)
