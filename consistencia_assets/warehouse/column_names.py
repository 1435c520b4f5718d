"""BigQuery's rules for the name of a column. They are not in bigquery.py, because its client is slow to import."""

import re
import unicodedata

_LONGEST = 300
# A name may not start with one of these.
_RESERVED = re.compile(
    r"_(PARTITION|TABLE_|FILE_|ROW_TIMESTAMP|_ROOT__|COLIDENTIFIER|CHANGE_(SEQUENCE_NUMBER|TYPE|TIMESTAMP))",
    re.IGNORECASE,
)
# A name may have these signs, and characters of the Unicode categories below.
_SIGNS = "&%=+:'<>#| "
# Letters, numbers, marks, and punctuation such as _ and -.
_CATEGORIES = ("L", "N", "M", "Pc", "Pd")


def is_refused_by_bigquery(name: str) -> bool:
    """Whether BigQuery allows no column to have that name."""
    has_valid_characters = all(char in _SIGNS or unicodedata.category(char).startswith(_CATEGORIES) for char in name)
    return not has_valid_characters or not 0 < len(name) <= _LONGEST or bool(_RESERVED.match(name))
