"""The client of Syntage's API. `ApiClient` has the rate limit, the quota and the retries."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import orjson

from consistencia_assets.core.errors import Refused
from consistencia_assets.systems.api.client import Access, ApiClient

if TYPE_CHECKING:  # It is imported on first use, because most commands never reach Syntage.
    import httpx


class SyntageApi(ApiClient):
    """The API at SYNTAGE_URL."""

    system = lock_name = "syntage"
    name, credentials_name = "Syntage", "SYNTAGE_API_KEY"
    quota_remedy = ", or set SOURCE_METHOD=counts"

    def access(self) -> Access:
        if not self.settings.syntage_api_key:
            raise Refused("SYNTAGE_API_KEY is not set.")
        headers = {
            "X-API-Key": self.settings.syntage_api_key.get_secret_value(),
            "Accept": "application/ld+json",
            "Accept-Version": "2020-06-28",
        }
        return Access(self.url(""), headers, self.settings.syntage_rate_limit)

    def url(self, path: str, query: Mapping[str, Any] | None = None) -> httpx.URL:
        """The URL of a path under SYNTAGE_URL, with these query parameters."""
        import httpx

        return httpx.URL(self.settings.syntage_url + path, params=query)

    def parse(self, content: bytes) -> dict[str, Any]:
        """Syntage's amounts are floats at its own end, so the faster parser, which makes floats, loses nothing."""
        if not isinstance(body := orjson.loads(content), dict):
            raise ValueError("It is no object.")
        return body

    def means_absent(self, response: httpx.Response) -> bool:
        # A 404 in HTML or plain text comes from a proxy, and says nothing of what Syntage has.
        return response.status_code == 404 and "json" in response.headers.get("Content-Type", "json")
