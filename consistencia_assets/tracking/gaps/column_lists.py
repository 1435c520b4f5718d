"""SQL expressions for lists of column names, which the ledgers store as one text with commas between the names.

A gap's `columnas` lists the columns that differ, and an acknowledgement's `columnas_aceptadas` those that it covers.
"""

from consistencia_assets.warehouse.sql import Fragment

# The column `column_name` as it is written in such a list. A comma in the name itself is escaped as in a URL.
LISTED_COLUMN = Fragment("REPLACE(REPLACE(column_name, '%', '%25'), ',', '%2C')")

# "New damage" is a name in `columnas` that is not in `columnas_aceptadas`. This is false if either list is NULL.
HAS_NEW_DAMAGE = Fragment("""EXISTS (
    SELECT 1
    FROM UNNEST(SPLIT(columnas, ',')) AS wrong_column
    WHERE STRPOS(CONCAT(',', columnas_aceptadas, ','), CONCAT(',', wrong_column, ',')) = 0
)""")

# A sighting's `columnas` with a prefix of 26 digits that sort in the order of storing, so that MAX picks the last one
# stored. The first 10 are `ronda`, a serial number that each run's sightings share, plus 1000000000 to fix its width.
# The other 16 are the time, which alone orders the sightings of formats 1 and 2, whose `ronda` is NULL.
_DATED_COLUMNS = (
    "CONCAT(CAST(1000000000 + COALESCE(ronda, 0) AS STRING), CAST(UNIX_MICROS(run_at) AS STRING), columnas)"
)


def latest_columns(condition: str = "TRUE") -> Fragment:
    """An aggregate over sightings: the `columnas` of the last one stored that has any, and that meets the condition."""
    return Fragment(f"SUBSTR(MAX(IF({condition}, {_DATED_COLUMNS}, NULL)), 27)")  # 27 skips the 26 digits.
