"""Alerts through Apprise, and the heartbeat. Their URLs are secrets, so neither library may log."""

import hashlib
import logging
from collections.abc import Iterator
from contextlib import contextmanager

import apprise
import httpx
from apprise.utils.parse import parse_urls

from consistencia_assets.core.settings import Settings


class Channel:
    def __init__(self, url: str, position: int) -> None:
        # Names the channel in stored state, without giving its URL away.
        self.id = hashlib.sha256(url.encode()).hexdigest()[:12]
        self.name = f"URL {position} of ALERT_URLS"
        self._apprise = apprise.Apprise()
        with _silenced("apprise"):
            self.is_valid = bool(self._apprise.add(url))

    def send(self, title: str, body: str) -> bool:
        """Whether it was delivered."""
        with _silenced("apprise", "urllib3"):
            return bool(self._apprise.notify(body, title, body_format=apprise.NotifyFormat.TEXT))


def channels(settings: Settings) -> list[Channel]:
    urls = parse_urls(settings.alert_urls.get_secret_value()) if settings.alert_urls else []
    return [Channel(url, position) for position, url in enumerate(urls, 1)]


def ping_heartbeat(settings: Settings, layer: str) -> bool:
    """False if there is a heartbeat and it did not take the ping."""
    if not settings.heartbeat_url:
        return True
    url = settings.heartbeat_url.get_secret_value().replace("{layer}", layer)
    try:
        with _silenced("httpx"), httpx.Client(transport=httpx.HTTPTransport(retries=2)) as client:
            return client.get(url, timeout=10, follow_redirects=True).is_success
    except (httpx.HTTPError, httpx.InvalidURL):
        return False


@contextmanager
def _silenced(*names: str) -> Iterator[None]:
    loggers = [logging.getLogger(name) for name in names]
    levels = [logger.level for logger in loggers]
    for logger in loggers:
        logger.setLevel(logging.CRITICAL + 1)
    try:
        yield
    finally:
        for logger, level in zip(loggers, levels, strict=True):
            logger.setLevel(level)
