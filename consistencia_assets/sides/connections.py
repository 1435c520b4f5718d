"""A `connection` is the name of a setting that holds a URL, so that no secret is in a file or a command line."""

import re

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings


def connection_url(settings: Settings, name: str) -> str:
    if not re.fullmatch(r"[A-Za-z_]\w*", name):
        raise Refused("A connection is the name of a setting that holds a URL, such as SHOP_URL, and not the URL.")
    if (url := settings.connections.get(name.upper())) is None:
        raise Refused(f"{name.upper()} is not set to a URL such as postgresql://user:password@host/database.")
    return url.get_secret_value()
