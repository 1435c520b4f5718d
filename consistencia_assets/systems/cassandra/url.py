"""Parses a `cassandra://` URL. No message quotes the URL, because a mistyped password may be in any part of it."""

import re
import ssl
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.foreign import foreign, kind_of
from consistencia_assets.core.loopback import is_loopback
from consistencia_assets.core.settings import CONNECT_TIMEOUT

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
    "tls": ("true|false", "true or false"),
    **dict.fromkeys(("ca_file", "cert_file", "key_file"), (".+", "a path")),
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
    options = _options(parts[5] or "", label)
    consistency = options.get("consistency", "quorum").upper()
    if consistency == "LOCAL_QUORUM" and "datacenter" not in options:
        raise Refused(f"In the URL of {label}, LOCAL_QUORUM needs a datacenter, as in &datacenter=dc1.")
    tls = _tls(options, label)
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


def _options(query: str, label: str) -> dict[str, str]:
    """The URL's parameters by their name in lower case. It refuses an unknown one, a repeated one or a bad value."""
    options = {}
    for typed, _, value in (pair.partition("=") for pair in query.split("&") if pair):
        if (name := typed.lower()) not in _PARAMETERS or name in options:
            raise Refused(f"The URL of {label} takes only these parameters, once each: {', '.join(_PARAMETERS)}.")
        options[name], (pattern, shape) = unquote(value), _PARAMETERS[name]
        if not re.fullmatch(pattern, options[name], re.IGNORECASE):
            raise Refused(f"In the URL of {label}, {name} should be {shape}.")
    return options


def _tls(options: dict[str, str], label: str) -> ssl.SSLContext | None:
    """The TLS context that the parameters ask for, or None for no TLS. Naming any certificate file implies TLS."""
    files = {name: Path(value).expanduser() for name, value in options.items() if name.endswith("_file")}
    is_on = options.get("tls", str(bool(files))).lower() == "true"
    if (files and not is_on) or ("key_file" in files and "cert_file" not in files):
        raise Refused(f"In the URL of {label}, a certificate needs tls=true, and key_file needs cert_file.")
    if not is_on:
        return None
    try:
        context = ssl.create_default_context(cafile=files.get("ca_file"))
        if "cert_file" in files:
            # With no password given, OpenSSL would wait for one on the terminal.
            context.load_cert_chain(files["cert_file"], files.get("key_file"), password="")
    except OSError as error:
        what, cause = " or ".join(files), foreign(error, kind_of(error))
        raise Refused(f"In the URL of {label}, {what} is no readable, unencrypted PEM file: {cause}.") from None
    return context
