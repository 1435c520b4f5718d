"""The parameters after the `?` of a database's URL, and the TLS that they ask for. No message quotes a value."""

import re
import ssl
from collections.abc import Mapping
from pathlib import Path
from urllib.parse import unquote

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.foreign import foreign, kind_of

# For each parameter, the pattern that its value must match, and the same in words for an error.
Parameters = Mapping[str, tuple[str, str]]
TLS_PARAMETERS: Parameters = {
    "tls": ("true|false", "true or false"),
    **dict.fromkeys(("ca_file", "cert_file", "key_file"), (".+", "a path")),
}


def parse_options(query: str, known: Parameters, label: str) -> dict[str, str]:
    """The URL's parameters by their name in lower case. It refuses an unknown one, a repeated one or a bad value."""
    options = {}
    for typed, _, value in (pair.partition("=") for pair in query.split("&") if pair):
        if (name := typed.lower()) not in known or name in options:
            raise Refused(f"The URL of {label} takes only these parameters, once each: {', '.join(known)}.")
        options[name], (pattern, shape) = unquote(value), known[name]
        if not re.fullmatch(pattern, options[name], re.IGNORECASE):
            raise Refused(f"In the URL of {label}, {name} should be {shape}.")
    return options


def tls_context(options: Mapping[str, str], label: str, *, by_default: bool = False) -> ssl.SSLContext | None:
    """The TLS context that the parameters ask for, or None for no TLS. Naming any certificate file implies TLS."""
    files = {name: Path(value).expanduser() for name, value in options.items() if name.endswith("_file")}
    is_on = options.get("tls", str(by_default or bool(files))).lower() == "true"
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
