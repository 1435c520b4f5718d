"""Publishes to Pub/Sub, through Google's client."""

from collections.abc import Iterator, Sequence
from concurrent.futures import wait
from contextlib import ExitStack, contextmanager, suppress
from datetime import timedelta
from functools import cached_property
from typing import Any

import grpc
from google.api_core import exceptions as api
from google.api_core.retry import Retry
from google.auth import exceptions as auth
from google.cloud import pubsub_v1  # type: ignore[attr-defined]

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.foreign import foreign, kind_of
from consistencia_assets.core.google_credentials import (
    NO_CREDENTIALS,
    NO_SCOPE,
    credentials_of,
    is_credential_outage,
    lacks_scope,
)
from consistencia_assets.core.settings import CONNECT_TIMEOUT, Settings
from consistencia_assets.systems.pubsub.topic import TopicName

# The errors that Google's client retries when it publishes.
_TRANSIENT = (
    api.Aborted,
    api.Cancelled,
    api.DeadlineExceeded,
    api.InternalServerError,
    api.ResourceExhausted,
    api.ServiceUnavailable,
    api.Unknown,
)


class PubSubTopic:
    """A topic to which repairs are published, by default that of PUBSUB_TOPIC. It implements `topic.Topic`."""

    def __init__(self, settings: Settings, name: TopicName | None = None, timeout: timedelta = CONNECT_TIMEOUT) -> None:
        self._settings, self._named = settings, name or TopicName.of_invoices(settings)
        self._clients = ExitStack()
        self._seconds = seconds = timeout.total_seconds()
        # The retries last long enough to repeat a request that timed out. By default, the client would keep trying for
        # ten minutes.
        self._limits = {"retry": Retry(_is_transient, initial=0.1, timeout=1.5 * seconds), "timeout": seconds}

    def require_subscription(self) -> str | None:
        """Raises unless the topic exists, the account may publish to it, and its subscription reads it.

        It returns None if all is well, or a sentence if the account may not look at the subscription.
        """
        topic, named = self._topic, self._named
        subscription = named.subscription and self._path(
            "subscriptions", named.subscription, named.subscription_setting
        )
        with _translating_errors():
            try:
                self._publisher.get_topic(topic=topic, **self._limits)
            except api.NotFound:
                raise SystemFault("pubsub", f"The topic {topic} does not exist. Check {named.topic_setting}.") from None
            except api.PermissionDenied as error:  # A publisher need not be allowed to read the topic.
                if lacks_scope(error):
                    raise
            with suppress(api.MethodNotImplemented):  # An emulator does not implement permissions.
                asked = {"resource": topic, "permissions": ["pubsub.topics.publish"]}
                if not self._publisher.test_iam_permissions(asked, **self._limits).permissions:
                    raise api.PermissionDenied("publish")  # `_translate` turns this into advice on the role.
            if not subscription:
                return self._require_any_subscription()
            try:
                with self._client(pubsub_v1.SubscriberClient) as subscriber:
                    found = subscriber.get_subscription(subscription=subscription, **self._limits)
            except api.NotFound:
                found = None
            except api.PermissionDenied:
                return f"This account may not read {subscription}, so only the canaries can show that it exists."
        if found is None or found.detached or found.topic != topic:
            state = "does not exist (one expires after 31 idle days)" if found is None else f"does not read {topic}"
            raise SystemFault(
                "pubsub",
                f"The subscription {subscription} {state}, so messages would be lost."
                f" Create it again, or check {named.subscription_setting}.",
            )
        return None

    def _require_any_subscription(self) -> str | None:
        """As `require_subscription`, for a topic whose subscription the user has not named."""
        try:
            found = next(iter(self._publisher.list_topic_subscriptions(topic=self._topic, **self._limits)), None)
        except api.PermissionDenied:
            return f"This account may not list the subscriptions of {self._topic}, so only the canaries can show one."
        if found is None:
            raise SystemFault("pubsub", f"The topic {self._topic} has no subscription, so messages would be lost.")
        return None

    def publish(self, messages: Sequence[bytes]) -> list[SystemFault | None]:
        """Publishes the messages and waits for all of them. It returns each one's error, or None if it was accepted."""
        with _translating_errors():
            # All are handed over before any is waited for. Waiting for each in turn is a hundred times slower.
            futures = [self._publisher.publish(self._topic, message, **self._limits) for message in messages]
        # This outlasts the retries and their last request, so it only ends a wait that the client would never end.
        wait(futures, timeout=4 * self._seconds)
        errors = [future.exception() if future.done() else TimeoutError("no answer") for future in futures]
        return [None if error is None else _translate(error) for error in errors]

    def close(self) -> None:
        self._clients.close()

    @cached_property
    def _topic(self) -> str:
        return self._path("topics", self._named.topic, self._named.topic_setting)

    @cached_property
    def _publisher(self) -> Any:
        batches = pubsub_v1.types.BatchSettings(max_messages=1000, max_latency=0.1)
        return self._clients.enter_context(self._client(pubsub_v1.PublisherClient, batch_settings=batches))

    def _client(self, kind: Any, **options: object) -> Any:
        """A client of Google's class `kind`, which talks to the emulator if one is set."""
        if host := self._settings.pubsub_emulator_host:
            channel = grpc.insecure_channel(host.removeprefix("http://"))
            options["transport"] = kind.get_transport_class("grpc")(channel=channel)
        else:
            options["credentials"] = credentials_of(self._settings)
        return kind(**options)

    def _path(self, kind: str, name: str, setting: str) -> str:
        """The full path of a topic or a subscription. `setting` is where its name came from, for the error."""
        if name.startswith("projects/"):
            return name
        if not self._settings.gcp_project_id:
            raise Refused(f"Without GCP_PROJECT_ID, {setting} must be a full path: projects/PROJECT/{kind}/{name}.")
        return f"projects/{self._settings.gcp_project_id}/{kind}/{name}"


@contextmanager
def _translating_errors() -> Iterator[None]:
    try:
        yield
    except (auth.GoogleAuthError, api.GoogleAPIError) as error:
        raise _translate(error) from None


def _is_transient(error: BaseException) -> bool:
    return isinstance(error, (*_TRANSIENT, api.RetryError, TimeoutError)) or is_credential_outage(error)


def _translate(error: BaseException) -> SystemFault:
    """Our error for one of Google's libraries."""
    if isinstance(error, auth.GoogleAuthError | api.Unauthenticated) and not is_credential_outage(error):
        return SystemFault("pubsub", NO_CREDENTIALS)
    if lacks_scope(error):
        return SystemFault("pubsub", f"Pub/Sub refused the request. {NO_SCOPE}")
    if isinstance(error, api.PermissionDenied):
        return SystemFault("pubsub", "Pub/Sub denied a right. The account needs roles/pubsub.publisher on the topic.")
    cause = foreign(str(error).partition("\n")[0], kind_of(error))
    return SystemFault("pubsub", f"Pub/Sub failed: {cause}", transient=_is_transient(error))
