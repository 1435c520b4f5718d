"""The URLs of connections.

A connection is the name of a setting that holds a URL, such as SHOP_URL. Users write only that name in a declaration or
on a command line, so no password ends up in either.
"""

import re

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings


def connection_url(settings: Settings, name: str) -> str:
    """The URL in the setting `name`, with its password. It raises if there is no such setting."""
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise Refused("A connection is the name of a setting that holds a URL, such as SHOP_URL, and not the URL.")
    if (url := settings.connections.get(name.upper())) is None:
        raise Refused(f"{name.upper()} is not set to a URL such as postgresql://user:password@host/database.")
    return url.get_secret_value()


def address_of(url: str) -> str:
    """The hosts, the ports and the path of the URL. These stay the same when a password or an option changes."""
    return url.partition("://")[2].partition("?")[0].rpartition("@")[2]
