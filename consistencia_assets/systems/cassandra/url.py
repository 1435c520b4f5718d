"""Parses a `cassandra://` URL. No message quotes the URL, because a mistyped password may be in any part of it."""

import re
import ssl
from dataclasses import dataclass, field
from urllib.parse import unquote

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.loopback import is_loopback
from consistencia_assets.core.settings import CONNECT_TIMEOUT
from consistencia_assets.systems.url_options import TLS_PARAMETERS, parse_options, tls_context

# The groups are the user, the password, the hosts, the keyspace and the parameters. A URL with a blank does not match.
_URL = re.compile(r"cassandra://(?!.*\s)(?:([^:/@]+):([^/@]*)@)?([^/?@]+)(?:/(\w*)/?)?(?:\?([^@]*))?")
# The groups are an IPv6 address or else a name, and the port.
_HOST = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+))(?::([1-9][0-9]{0,4}))?")
_USUAL_PORT = 9042
# For each parameter, the pattern that its value must match, and the same in words for an error.
_PARAMETERS = {
    "consistency": ("quorum|local_quorum|all", "QUORUM, LOCAL_QUORUM or ALL, since less may miss rows"),
    "datacenter": (".+", "a name"),
    # The lookahead refuses a timeout of 0.
    "timeout": (r"(?=.*[1-9])[0-9]{1,3}(\.[0-9]+)?", "a number of seconds, under 1000"),
    **TLS_PARAMETERS,
}


@dataclass(frozen=True)
class Url:
    """The parts of a URL. Each host is a name and a port, and `login` is a user and a password."""

    hosts: tuple[tuple[str, int], ...]
    login: tuple[str, str] | None = field(repr=False)
    keyspace: str | None
    consistency: str
    datacenter: str | None
    # How many seconds to wait for a connection, and for each page.
    timeout: float
    # None means that the connection is not encrypted.
    tls: ssl.SSLContext | None


def parse_url(url: str, label: str) -> Url:
    """Parses and checks the URL. A host without a port takes the last host's. `label` names what is read in errors."""
    parts = _URL.fullmatch(url)
    hosts = [_HOST.fullmatch(host) for host in parts[3].split(",")] if parts else []
    if not (parts and all(host and int(host[3] or 0) < 2**16 for host in hosts)):
        raise Refused(
            f"Write the URL of {label} as cassandra://user:password@host1,host2:9042/keyspace, and percent-encode"
            " any space, @, / or % in the user and the password."
        )
    named = [(host[1] or host[2], int(host[3] or 0)) for host in filter(None, hosts)]
    options = parse_options(parts[5] or "", _PARAMETERS, label)
    consistency = options.get("consistency", "quorum").upper()
    if consistency == "LOCAL_QUORUM" and "datacenter" not in options:
        raise Refused(f"In the URL of {label}, LOCAL_QUORUM needs a datacenter, as in &datacenter=dc1.")
    tls = tls_context(options, label)
    # The URL has a password, and neither turns TLS on nor says tls=false.
    if parts[2] and not tls and "tls" not in options and not all(is_loopback(name) for name, _ in named):
        raise Refused(
            f"The URL of {label} would send its password unencrypted to another machine. Add tls=true to it or, if"
            " the network is trusted, tls=false."
        )
    return Url(
        hosts=tuple(dict.fromkeys((name, port or named[-1][1] or _USUAL_PORT) for name, port in named)),
        login=(unquote(parts[1]), unquote(parts[2])) if parts[1] else None,
        keyspace=parts[4] or None,
        consistency=consistency,
        datacenter=options.get("datacenter"),
        timeout=float(options.get("timeout", CONNECT_TIMEOUT.total_seconds())),
        tls=tls,
    )
