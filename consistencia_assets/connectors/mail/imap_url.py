"""The parts of an IMAP URL."""

import re
from dataclasses import dataclass, field
from pathlib import Path
from urllib.parse import unquote

from consistencia_assets.connectors.loopback import is_loopback
from consistencia_assets.core.errors import Refused

# With an @ after the host, part of a password would be dialled as one.
_URL = re.compile(
    r"(?P<scheme>imaps?)://(?P<user>[^:/?#]+):(?P<password>[^/?#]+)@(?P<host>[\w-]+(?:\.[\w-]+)*\.?|\[[0-9a-fA-F:]+\])"
    r"(?::(?P<port>\d{1,5}))?(?:/(?P<folder>[^?@]*))?(?:\?ca_file=(?P<ca_file>[^&@]+))?"
)


@dataclass(frozen=True)
class ImapUrl:
    is_encrypted: bool
    user: str
    password: str = field(repr=False)
    host: str
    port: int
    folder: str
    ca_file: Path | None


def parse_imap_url(url: str, label: str) -> ImapUrl:
    if not (found := _URL.fullmatch(url)) or int(found["port"] or 0) > 65535:
        raise Refused(
            f"{label} should be gmail://address, or imaps://user:password@host/folder and perhaps ?ca_file=FILE."
            " Percent-encode any / ? # or % in the user and the password, and any @ in the folder."
        )
    is_encrypted, host = found["scheme"] == "imaps", found["host"].strip("[]").lower()
    if not is_encrypted and not is_loopback(host):
        raise Refused(f"{label} would send its password unencrypted to another machine. Write imaps:// for imap://.")
    return ImapUrl(
        is_encrypted,
        unquote(found["user"]),
        unquote(found["password"]),
        host,
        int(found["port"] or (993 if is_encrypted else 143)),
        unquote(found["folder"] or "").rstrip("/") or "INBOX",
        Path(unquote(found["ca_file"])).expanduser() if found["ca_file"] else None,
    )
