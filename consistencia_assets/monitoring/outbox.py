"""Messages on their way. Each is delivered to each channel once, in order, however long that takes."""

import time
from collections.abc import Callable, Sequence

from pydantic import BaseModel

from consistencia_assets.connectors.notifications import Channel
from consistencia_assets.monitoring.alert_rules import Message

# A channel that stays dead must not grow the state for ever. The oldest messages go first.
_MOST_WAITING = 100
# A sensor's tick may take a minute.
_SECONDS_PER_TRY = 30


class Outbox(BaseModel):
    # By the channel's id.
    waiting: dict[str, list[Message]] = {}

    def add(self, message: Message) -> None:
        self.waiting = {known: [*queue, message][-_MOST_WAITING:] for known, queue in self.waiting.items()}

    def deliver(self, channels: Sequence[Channel], save: Callable[[], None]) -> list[Channel]:
        """Saves after each delivery. Returns the channels that failed."""
        started, failed = time.monotonic(), []
        for channel in channels:
            queue = self.waiting[channel.id]
            while queue and time.monotonic() - started < _SECONDS_PER_TRY:
                if not channel.send(queue[0].title, queue[0].body):
                    failed.append(channel)
                    break
                queue.pop(0)
                save()
        return failed

    def address_to(self, channels: Sequence[Channel]) -> None:
        """When a wrong URL is corrected, the new channel gets what the old one never did."""
        ids = {channel.id for channel in channels}
        orphans = max((queue for known, queue in self.waiting.items() if known not in ids), key=len, default=[])
        self.waiting = {one: self.waiting.get(one, list(orphans)) for one in ids}
