"""The client of an API, or of a webhook, whose URL and credentials are in settings that the user has named."""

import re

import httpx

from consistencia_assets.core.errors import Refused, System
from consistencia_assets.core.loopback import is_loopback
from consistencia_assets.core.redaction import basic_token, url_credentials
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.api.client import Access, ApiClient
from consistencia_assets.systems.api.declaration import Login


class DeclaredClient(ApiClient):
    """A user and a password in the URL are sent as basic authentication, and the URL's query goes with each request."""

    def __init__(self, settings: Settings, system: System, login: Login) -> None:
        super().__init__(settings)
        self._login, self.system = login, system
        self.name = login.connection.upper()
        self.credentials_name = " and ".join(login.setting_names[1:]) or "a request without `headers`"
        self.lock_name = f"api-{self.name}"

    def access(self) -> Access:
        url = self._setting(self.name)
        try:
            base = httpx.URL(url)
        except httpx.InvalidURL:
            base = httpx.URL()
        # An @ after the host means that a password has a / or a ? in it, and part of it would be dialled as the host.
        if base.scheme not in ("http", "https") or not base.host or re.search(r"//[^/?#@]*:[^/?#@]*[/?#][^@]*@", url):
            raise Refused(
                f"{self.name} should be a URL that starts with https://, with any @ or password percent-encoded."
            )
        if base.scheme == "http" and not is_loopback(base.host):
            raise Refused(f"{self.name} would send data unencrypted to another machine. Start it with https://.")
        headers = httpx.Headers({"Accept": "application/json, application/*+json"})
        if credentials := url_credentials(url):
            headers["Authorization"] = f"Basic {basic_token(*credentials)}"
        headers.update(dict(self._login.plain_headers))
        for header, setting in self._login.secret_headers:
            if not re.fullmatch(r"[ -~]+", value := self._setting(setting.upper())):
                raise Refused(f"{setting.upper()} should be one line of printable ASCII, since it goes in a header.")
            headers[header] = value
        return Access(base.copy_with(userinfo=b"", fragment=None), headers, self._login.requests_per_second)

    @property
    def base(self) -> httpx.URL:
        """The URL in the setting, without its user and password. It is known only within a session."""
        return self._access.base

    def url(self, path: str) -> httpx.URL:
        """The URL of a path, which may have a query, below the API's."""
        return self.with_own_query(httpx.URL(str(self.base.copy_with(query=None)).rstrip("/") + path))

    def with_own_query(self, url: httpx.URL) -> httpx.URL:
        """The URL with each parameter of the API's own that it lacks, such as a key that the API's links leave out."""
        for name, value in self.base.params.multi_items():
            if name not in url.params:
                url = url.copy_add_param(name, value)
        return url

    def _setting(self, name: str) -> str:
        if (value := self.settings.named.get(name)) is None:
            raise Refused(f"{name} is not set. Set it in the environment or in .env.")
        return value.get_secret_value()
