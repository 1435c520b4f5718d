"""Posts the messages of a repair to a webhook, with the client, the rate limit and the retries of any API."""

import uuid
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from typing import Any

from consistencia_assets.core.errors import MessageRefused, SystemFault, describe
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.api.client import CONNECTIONS, RequestFailed
from consistencia_assets.systems.api.declaration import Login
from consistencia_assets.systems.api.declared_client import DeclaredClient
from consistencia_assets.systems.exact_json import json_text

Message = Mapping[str, Any]
# With these statuses, a webhook refuses one message for what it says, and may well take the others.
_OF_ONE_MESSAGE = ("HTTP 400", "HTTP 409", "HTTP 413", "HTTP 422")


@contextmanager
def open_webhook(settings: Settings, login: Login) -> Iterator[Callable[[Sequence[Message]], list[SystemFault | None]]]:
    """Yields the function that posts messages, and returns each one's error, or None if the reply was a 2xx."""
    client = DeclaredClient(settings, "webhook", login)

    def post(message: Message) -> SystemFault | None:
        # A retry has the same key, by which the receiver can tell that it has the message already.
        headers = {"Content-Type": "application/json", "Idempotency-Key": str(uuid.uuid4())}
        try:
            client.post(client.base, json_text(message).encode(), headers)
        except RequestFailed as failure:
            text = f"The webhook {client.name} did not take a message: {describe(failure)}."
            if str(failure).startswith(_OF_ONE_MESSAGE):
                return MessageRefused(client.system, text)
            return client.stop(text, transient=failure.transient)
        except SystemFault as stopped:
            return stopped
        return None

    def post_all(messages: Sequence[Message]) -> list[SystemFault | None]:
        threads = ThreadPoolExecutor(CONNECTIONS)
        try:
            return list(threads.map(post, messages))
        finally:
            threads.shutdown(cancel_futures=True)

    # The lock that every repair holds already keeps other processes from posting.
    with client.session(wait=False):
        yield post_all
