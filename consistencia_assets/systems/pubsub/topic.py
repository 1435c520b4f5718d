"""What the product asks of the queue that feeds the repair pipeline."""

from collections.abc import Sequence
from typing import Protocol

from consistencia_assets.core.errors import SystemFault


class Topic(Protocol):
    def require_subscription(self) -> str | None:
        """Fails if a message would be lost for want of a subscription. Returns why, if it cannot tell."""

    def publish(self, messages: Sequence[bytes]) -> list[SystemFault | None]:
        """Waits for each message, and gives None for each one that was taken."""

    def close(self) -> None: ...
