"""Parses an `imap://` or `imaps://` URL. No message quotes the URL, because it has a password in it."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.loopback import is_loopback

# No @ is allowed after the host, because part of a password would then be dialled as the host.
_URL = re.compile(
    r"(?P<scheme>imaps?)://(?P<user>[^:/?#]+):(?P<password>[^/?#]+)@(?P<host>[\w-]+(?:\.[\w-]+)*\.?|\[[0-9a-fA-F:]+\])"
    r"(?::(?P<port>\d{1,5}))?(?:/(?P<folder>[^?@]*))?(?:\?(?P<parameters>[^@]+))?"
)
_OAUTH_PARAMETERS = {"token_url", "client_id", "scope"}
_MICROSOFT_SCOPE = "https://outlook.office365.com/.default"


@dataclass(frozen=True)
class OAuthClient:
    """An application that signs in by itself. Its secret is the URL's password."""

    token_url: str
    id: str
    scope: str


@dataclass(frozen=True)
class ImapUrl:
    """The parts of a URL, percent-decoded. `oauth` is None if the password is an ordinary one."""

    is_encrypted: bool
    user: str
    password: str = field(repr=False)
    host: str
    port: int
    folder: str
    ca_file: Path | None
    oauth: OAuthClient | None


def parse_imap_url(url: str, label: str) -> ImapUrl:
    """Parses and checks the URL. `label` is the name of the setting that holds it, for messages."""
    if not (found := _URL.fullmatch(url)) or int(found["port"] or 0) > 65535:
        raise Refused(
            f"{label} should be gmail://address, or imaps://user:password@host/folder and perhaps ?ca_file=FILE."
            " Percent-encode any / ? # or % in the user and the password, and any @ in the folder."
        )
    is_encrypted, host = found["scheme"] == "imaps", found["host"].strip("[]").lower()
    if not is_encrypted and not is_loopback(host):
        raise Refused(f"{label} would send its password unencrypted to another machine. Write imaps:// for imap://.")
    parameters = _parameters(found["parameters"] or "", label)
    return ImapUrl(
        is_encrypted,
        unquote(found["user"]),
        unquote(found["password"]),
        host,
        int(found["port"] or (993 if is_encrypted else 143)),
        unquote(found["folder"] or "").rstrip("/") or "INBOX",
        Path(parameters["ca_file"]).expanduser() if "ca_file" in parameters else None,
        _oauth_client(parameters, label) if parameters.keys() & _OAUTH_PARAMETERS else None,
    )


def _parameters(query: str, label: str) -> dict[str, str]:
    """The URL's parameters by name. It refuses an unknown one, a repeated one or an empty one."""
    pairs = [pair.partition("=") for pair in query.split("&") if pair]
    parameters = {name: unquote(value) for name, _, value in pairs if value and name in {"ca_file", *_OAUTH_PARAMETERS}}
    if len(parameters) < len(pairs):
        raise Refused(
            f"The parameters of {label} should be among ca_file, token_url, client_id and scope, each with one value."
            " A client's secret goes in the place of the password."
        )
    return parameters


def _oauth_client(parameters: dict[str, str], label: str) -> OAuthClient:
    if "client_id" not in parameters or not re.fullmatch(r"https://[^\s@]+", parameters.get("token_url", "")):
        raise Refused(f"For OAuth, {label} needs a client_id, and a token_url that starts with https://.")
    return OAuthClient(parameters["token_url"], parameters["client_id"], parameters.get("scope", _MICROSOFT_SCOPE))
