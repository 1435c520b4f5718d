"""Which keys of the user's data Dagster may show. The terminal shows every key."""

import re

# How many keys are shown as examples.
FEW_KEYS = 5
WHY_WITHHELD = (
    "Only keys that are UUIDs or numbers of up to nine digits are shown here, because any other may be personal data."
)

_SURROGATE = re.compile(r'"?(?:\d{1,9}|[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12})"?', re.IGNORECASE)


def is_surrogate(key: str | None) -> bool:
    """Whether every part of the key is a short number or a UUID, and so is no person's address or telephone number.

    A key of several columns is stored as a JSON array.
    """
    return all(_SURROGATE.fullmatch(part) for part in (key or "").strip("[]").split(","))
