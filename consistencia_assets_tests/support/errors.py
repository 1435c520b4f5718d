"""What an error says on the terminal."""

import re

import pytest

from consistencia_assets.core.errors import full_text


def raises_in_full(kind, match):
    """Like `pytest.raises`, whose `match` sees only our own words."""
    return pytest.raises(kind, check=lambda error: bool(re.search(match, full_text(error))))
