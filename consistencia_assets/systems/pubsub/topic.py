"""The interface of the queue that feeds the repair pipeline. It imports no client, so any module can name it."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Protocol

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.settings import Settings


@dataclass(frozen=True)
class TopicName:
    """A topic and the subscription that should read it, each as a name or a full path."""

    topic: str
    # None means that any subscription will do.
    subscription: str | None
    # Where the user has named each of them, for messages.
    topic_setting: str = "`topic`"
    subscription_setting: str = "`subscription`"

    @classmethod
    def of_invoices(cls, settings: Settings) -> "TopicName":
        return cls(settings.pubsub_topic, settings.pubsub_subscription, "PUBSUB_TOPIC", "PUBSUB_SUBSCRIPTION")


class Topic(Protocol):
    """A topic to publish repairs to. `client.PubSubTopic` is the real one."""

    def require_subscription(self) -> str | None:
        """Raises if a message would be lost because the topic or its subscription is missing.

        It returns None if all is well, or a sentence that says why it could not tell.
        """

    def publish(self, messages: Sequence[bytes]) -> list[SystemFault | None]:
        """Publishes the messages and waits for all of them. It returns each one's error, or None if it was accepted."""

    def close(self) -> None: ...
