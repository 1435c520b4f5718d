"""The names that BigQuery lets no column have. They are apart from its client, which is slow to import."""

import re
import unicodedata

_LONGEST = 300
_RESERVED = re.compile(
    r"_(PARTITION|TABLE_|FILE_|ROW_TIMESTAMP|_ROOT__|COLIDENTIFIER|CHANGE_(SEQUENCE_NUMBER|TYPE|TIMESTAMP))",
    re.IGNORECASE,
)
_SIGNS = "&%=+:'<>#| "
# Letters, numbers, marks, and punctuation such as _ and -.
_CATEGORIES = ("L", "N", "M", "Pc", "Pd")


def is_refused_by_bigquery(name: str) -> bool:
    is_spelt_well = all(char in _SIGNS or unicodedata.category(char).startswith(_CATEGORIES) for char in name)
    return not is_spelt_well or not 0 < len(name) <= _LONGEST or bool(_RESERVED.match(name))
