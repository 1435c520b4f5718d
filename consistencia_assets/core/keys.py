"""How uuids, ids and RFCs are compared: trimmed, and without regard to case."""

import re
import unicodedata
from collections.abc import Iterable

from consistencia_assets.core.errors import Refused

# Queries get this as @blanks, because the engines disagree on what a bare TRIM removes.
BLANKS = " \t\n\r\N{NO-BREAK SPACE}"


def normalise(key: str) -> str:
    return key.strip(BLANKS).lower()


def typed_rfcs(typed: Iterable[str]) -> tuple[str, ...]:
    """RFCs as a person gives them: any case, perhaps several to an argument, Ñ in either encoding."""
    rfcs = set()
    for argument in typed:
        parts = re.split("[,;\n]", unicodedata.normalize("NFC", argument))
        named = {normalise(part) for part in parts} - {""}
        if not named:
            raise Refused("An RFC was given, but it is blank.")
        rfcs |= named
    return tuple(sorted(rfcs))
