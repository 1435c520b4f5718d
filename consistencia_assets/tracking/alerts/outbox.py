"""Messages on their way to each channel. A delivery that fails is tried again, for about two days.

A channel is one of the URLs in ALERT_URLS, to which the library Apprise sends. A *subject* is the layer or the job that
a message is about.
"""

import time
from collections.abc import Sequence

from pydantic import BaseModel, Field, field_validator

from consistencia_assets.systems.notifications import Channel
from consistencia_assets.tracking.alerts.messages import Message

# The wait after each failed try. The tries are few and far apart, because Apprise reports a failure when just one of a
# URL's targets fails, and the other targets then get the message again at each try.
SECONDS_BEFORE_RETRY = (0, 60, 300, 1800, 2 * 3600, 6 * 3600, 12 * 3600, 24 * 3600)
# No further delivery is started after this long, because Dagster allows a sensor's tick only a minute.
_SECONDS_PER_TICK = 30
_OLD_BODY = "This alert has waited since before the upgrade, so its details are left out.\nNext: consistencia status"


class _Delivery(BaseModel):
    """One message that waits for one channel."""

    message: Message
    failures: int = 0
    # When to try next, in seconds since 1970.
    due: float = Field(default_factory=lambda: time.time())

    @field_validator("message", mode="before")
    @classmethod
    def _without_an_old_body(cls, message: object) -> object:
        """Replaces the body of a message that format 1 or 2 stored, because that body may quote another system.

        Such a message is known by its lack of a `type`.
        """
        if isinstance(message, dict) and "type" not in message:
            return Message(message["title"], _OLD_BODY)
        return message


class Outbox(BaseModel):
    """The undelivered messages about one subject. It is stored as JSON with the subject's state."""

    # The queue of each channel, by the channel's id.
    waiting: dict[str, list[_Delivery]] = {}
    # Whether some channel has taken all its messages since the last was added. None in a state that format 2 stored.
    is_delivered: bool | None = None

    @property
    def has_reached_someone(self) -> bool:
        """Whether the latest message was delivered. Format 2 shows only that some channel had nothing waiting."""
        return not all(self.waiting.values()) if self.is_delivered is None else self.is_delivered

    def address_to(self, channels: Sequence[Channel]) -> None:
        """Gives each of the channels a queue. Call this before `add` or `deliver`.

        A new channel starts with the messages that wait for a channel which is no longer among `channels`, so that they
        arrive once a wrong URL is corrected. The old queue stays until all its retries would be over, since its channel
        may be another deployment's.
        """
        ids, now = {channel.id for channel in channels}, time.time()
        others = [queue for known, queue in self.waiting.items() if known not in ids]
        for queue in others:
            queue[:] = [delivery for delivery in queue if now - delivery.due < sum(SECONDS_BEFORE_RETRY)]
        orphans = max(others, key=len, default=[])
        for channel in ids - self.waiting.keys():
            self.waiting[channel] = [_Delivery(message=delivery.message) for delivery in orphans]

    def add(self, message: Message, channels: Sequence[Channel]) -> None:
        self.is_delivered = False
        for channel in channels:
            self.waiting[channel.id].append(_Delivery(message=message))

    def take_over(self, other: "Outbox") -> None:
        """Adds the other outbox's deliveries, except those of messages that already wait here for the same channel."""
        for channel, theirs in other.waiting.items():
            ours = self.waiting.setdefault(channel, [])
            ours += [delivery for delivery in theirs if delivery.message not in [known.message for known in ours]]

    def deliver(self, channels: Sequence[Channel], now: float) -> list[Channel]:
        """Sends the messages that are due at `now`, and returns the channels that failed.

        A channel gets nothing more after one failure. A message is dropped once it is delivered, or its last try fails.
        """
        started, failed = time.monotonic(), []
        for channel in channels:
            queue = self.waiting[channel.id]
            for delivery in [delivery for delivery in queue if delivery.due <= now]:
                if time.monotonic() - started > _SECONDS_PER_TICK:
                    break
                delivered = channel.send(delivery.message.title, delivery.message.body, delivery.message.type)
                if delivered or delivery.failures == len(SECONDS_BEFORE_RETRY):
                    queue.remove(delivery)
                else:
                    delivery.due = now + SECONDS_BEFORE_RETRY[delivery.failures]
                    delivery.failures += 1
                if not delivered:
                    failed.append(channel)
                    break
                self.is_delivered = self.is_delivered or not queue
        return failed
