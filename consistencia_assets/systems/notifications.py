"""Sends alerts through Apprise, and pings the heartbeat. Their URLs are secrets, so neither library may log."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import TYPE_CHECKING, Literal

from consistencia_assets.core.settings import Settings

if TYPE_CHECKING:
    from apprise import Apprise

# Apprise's types. Many services colour a message by its type, and some page only for a failure.
AlertType = Literal["info", "success", "warning", "failure"]


class Channel:
    """One destination of alerts: the URL at this position of ALERT_URLS, counted from 1."""

    def __init__(self, url: str, position: int) -> None:
        # This identifies the channel in stored state, without giving its URL away.
        self.id = hashlib.sha256(url.encode()).hexdigest()[:12]
        self.name = f"URL {position} of ALERT_URLS"
        self._url = url

    @property
    def is_valid(self) -> bool:
        """Whether Apprise understands the URL."""
        return len(self._apprise) > 0

    def send(self, title: str, body: str, alert_type: AlertType) -> bool:
        """Sends one message, and returns whether it was delivered."""
        from apprise import NotifyFormat, NotifyType

        with _silenced("apprise", "urllib3"):
            return bool(self._apprise.notify(body, title, NotifyType(alert_type), body_format=NotifyFormat.TEXT))

    @cached_property
    def _apprise(self) -> "Apprise":
        """The client for this URL.

        Apprise loads a plugin for every service that it knows, so it is imported only when it is needed.
        """
        from apprise import Apprise

        with _silenced("apprise"):
            return Apprise(self._url)


def channels(settings: Settings) -> list[Channel]:
    """A channel for each URL in ALERT_URLS."""
    if not settings.alert_urls:
        return []
    from apprise.utils.parse import parse_urls

    return [Channel(url, n) for n, url in enumerate(parse_urls(settings.alert_urls.get_secret_value()), 1)]


def ping_heartbeat(settings: Settings, layer: str) -> bool:
    """Tells the monitor at HEARTBEAT_URL that the layer has run.

    It returns False only if the URL is set and the ping failed.
    """
    if not settings.heartbeat_url:
        return True
    import httpx

    url = settings.heartbeat_url.get_secret_value().replace("{layer}", layer)
    try:
        with _silenced("httpx"), httpx.Client(transport=httpx.HTTPTransport(retries=2)) as client:
            return client.get(url, timeout=10, follow_redirects=True).is_success
    except (httpx.HTTPError, httpx.InvalidURL):
        return False


@contextmanager
def _silenced(*names: str) -> Iterator[None]:
    """Turns off the named loggers while the block runs."""
    loggers = [logging.getLogger(name) for name in names]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
