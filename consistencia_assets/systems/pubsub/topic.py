"""The interface of the queue that feeds the repair pipeline. It imports no client, so any module can name it."""

from collections.abc import Sequence
from typing import Protocol

from consistencia_assets.core.errors import SystemFault


class Topic(Protocol):
    """A topic to publish repairs to. `client.PubSubTopic` is the real one."""

    def require_subscription(self) -> str | None:
        """Raises if a message would be lost because the topic or its subscription is missing.

        It returns None if all is well, or a sentence that says why it could not tell.
        """

    def publish(self, messages: Sequence[bytes]) -> list[SystemFault | None]:
        """Publishes the messages and waits for all of them. It returns each one's error, or None if it was accepted."""

    def close(self) -> None: ...
