"""How uuids, ids and RFCs are compared: trimmed, in lower case, and with Ñ as one character, not N and a tilde."""

import re
import unicodedata
import uuid
from collections.abc import Iterable
from contextlib import suppress

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.text import BLANKS


def normalise(key: str) -> str:
    """The key as it is compared. The macro `folded` does the same in SQL."""
    return unicodedata.normalize("NFC", key).strip(BLANKS).lower()


def typed_key_variants(typed: str) -> set[str]:
    """The normalised keys that a typed uuid or id may mean. People paste them in quotes or braces, or as a URL."""
    key = normalise(typed)
    bare = key.strip("\"'/,;").rpartition("/invoices/")[2]
    with suppress(ValueError):
        parsed = uuid.UUID(bare)
        return {key, str(parsed), parsed.hex}
    return {key, bare} - {""}


def typed_rfcs(typed: Iterable[str]) -> tuple[str, ...]:
    """The RFCs in these arguments, normalised and sorted. One argument may have several.

    Commas, semicolons and line breaks separate them.
    """
    rfcs = set()
    for argument in typed:
        parts = re.split("[,;\n]", argument)
        named = {normalise(part) for part in parts} - {""}
        if not named:
            raise BadRequest("An RFC was given, but it is blank.")
        rfcs |= named
    return tuple(sorted(rfcs))
