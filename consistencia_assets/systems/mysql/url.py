"""Parses a `mysql://` URL. No message quotes the URL, because a mistyped password may be in any part of it."""

import re
import ssl
from dataclasses import dataclass, field
from urllib.parse import unquote, unquote_to_bytes

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.loopback import is_loopback
from consistencia_assets.systems.url_options import TLS_PARAMETERS, parse_options, tls_context

_URL = re.compile(
    r"(?:mysql|mariadb)(?:\+\w+)?://(?!.*\s)(?P<user>[^:/@]+)(?::(?P<password>[^/@]*))?@"
    r"(?:\[(?P<address>[0-9a-fA-F:.]+)\]|(?P<host>[\w.-]*))(?::(?P<port>[1-9][0-9]{0,4}))?"
    r"(?:/(?P<database>[^/?@]*))?(?:\?(?P<parameters>[^@]*))?"
)
_USUAL_PORT = 3306
_PARAMETERS = {
    **TLS_PARAMETERS,
    "verify_host": ("true|false", "true or false"),
    "unix_socket": (".+", "a path"),
    # URLs that are written for other programs often have this. Text is always read in UTF-8, whatever it says.
    "charset": (r"\w+", "a name"),
}


@dataclass(frozen=True)
class Url:
    """The parts of a URL."""

    host: str
    port: int
    unix_socket: str | None
    user: str
    password: bytes = field(repr=False)
    # The database of the tables that are named without one.
    database: str | None
    # None means that the connection is not encrypted.
    tls: ssl.SSLContext | None


def parse_url(url: str, label: str) -> Url:
    """Parses and checks the URL. A connection to another machine has verified TLS, unless the URL says tls=false."""
    if not (parts := _URL.fullmatch(url)) or int(parts["port"] or 0) >= 2**16:
        raise Refused(
            f"Write the URL of {label} as mysql://user:password@host:3306/database, and percent-encode any space, @, /"
            " or % in the user and the password."
        )
    options = parse_options(parts["parameters"] or "", _PARAMETERS, label)
    host = parts["address"] or parts["host"] or "localhost"
    tls = tls_context(options, label, by_default=not (is_loopback(host) or "unix_socket" in options))
    # The certificates that MySQL and Cloud SQL make for a server do not have its host's name.
    if options.get("verify_host", "").lower() == "false":
        if not (tls and "ca_file" in options):
            raise Refused(f"In the URL of {label}, verify_host=false needs ca_file, or any certificate would pass.")
        tls.check_hostname = False
    return Url(
        host=host,
        port=int(parts["port"] or _USUAL_PORT),
        unix_socket=options.get("unix_socket"),
        user=unquote(parts["user"]),
        password=unquote_to_bytes(parts["password"] or ""),
        database=unquote(parts["database"] or "") or None,
        tls=tls,
    )
