"""Checks that the installed sqlglot and DuckDB give our GoogleSQL the meaning that BigQuery gives it.

A user may install any version in our ranges, and some pairs of versions have changed what a function means without any
error. So one small query is run before a process first uses DuckDB.
"""

from importlib import metadata
from pathlib import Path

import duckdb

from consistencia_assets.core.errors import Refused
from consistencia_assets.warehouse.dialect import transpile

_ONE_ROW = "SELECT 'a' AS a, 'A' AS capital, CAST(NULL AS STRING) AS nothing, 9 AS nine, 3 AS three"
# Conditions that are true in BigQuery, by the name of what each tests.
PROBES = {
    "TIMESTAMP_DIFF": "TIMESTAMP_DIFF(TIMESTAMP '2026-01-02 00:10:00', TIMESTAMP '2026-01-01 23:50:00', HOUR) = 0",
    "DIV": "DIV(nine - three, 2) = 3 AND DIV(-nine, 2) = -4",
    "MOD": "MOD(nine - 2, three + 1) = 3 AND MOD(-nine, 2) = -1",
    "UNIX_MICROS": "UNIX_MICROS(TIMESTAMP '1969-12-31 17:59:59.999999-06') = -1",
    "DATE": "DATE(TIMESTAMP '2026-07-02 03:00:00+00', 'America/Mexico_City') = DATE '2026-07-01'",
    "CAST of a time": "CAST(TIMESTAMP '1970-01-01 00:00:00.000001' AS STRING) = '1970-01-01 00:00:00.000001+00'",
    "DAYOFWEEK": "EXTRACT(DAYOFWEEK FROM DATE '2026-07-05') = 1",
    "REGEXP_EXTRACT": "REGEXP_EXTRACT(a, r'b') IS NULL",
    "OFFSET": "[a, capital][OFFSET(1)] = capital",
    "ORDINAL": "[a, capital][ORDINAL(three - 2)] = a",
    "NUMERIC": "CAST('0.123456789' AS NUMERIC) > CAST('0.123456788' AS NUMERIC)",
    "SAFE_CAST": "SAFE_CAST(a AS FLOAT64) IS NULL AND SAFE_CAST('1.00000001' AS FLOAT64) > 1",
    "REGEXP_REPLACE": r"REGEXP_REPLACE('a.b.c', r'(\w)\.', r'\1') = 'abc'",
    "REGEXP_CONTAINS": r"REGEXP_CONTAINS('x1', r'\d') AND NOT REGEXP_CONTAINS('x1', r'^\d')",
    "CONCAT": "(a || nothing) IS NULL AND CONCAT(a, nothing) IS NULL",
    "IS DISTINCT FROM": "(a IS DISTINCT FROM nothing) AND COLLATE(a, '') != capital",
    "TO_JSON_STRING": """CAST(TO_JSON_STRING([a, nothing]) AS STRING) = '["a",null]'""",
    "FARM_FINGERPRINT": (
        "FARM_FINGERPRINT(TO_JSON_STRING(STRUCT(a, capital))) != FARM_FINGERPRINT(TO_JSON_STRING(STRUCT(capital, a)))"
    ),
    "ARRAY_TO_STRING": "ARRAY_TO_STRING([a, nothing, capital], '|') = 'a|A'",
    "ORDER BY": "(SELECT n FROM UNNEST([1, NULL, 2]) AS n ORDER BY n DESC LIMIT 1) = 2",
}
_has_passed = False


def require_faithful_translation(engine: duckdb.DuckDBPyConnection, state_directory: Path | None) -> None:
    """Raises Refused, naming the versions and what they get wrong. `state_directory` is as for `transpile`."""
    global _has_passed
    if _has_passed:
        return
    if not _hold(engine, list(PROBES.values()), state_directory):
        installed = metadata.version("sqlglot")
        wrong = [name for name, probe in PROBES.items() if not _hold(engine, [probe], None)]
        raise Refused(
            f"sqlglot {installed} with duckdb {duckdb.__version__} gives {', '.join(wrong)} another meaning"
            " than BigQuery does, so no result would be exact. Install the versions in consistencia's"
            " requirements.lock."
        )
    _has_passed = True


def _hold(engine: duckdb.DuckDBPyConnection, conditions: list[str], state_directory: Path | None) -> bool:
    """Whether each of the conditions is true on DuckDB. One that DuckDB cannot run is not."""
    query = transpile(f"SELECT {', '.join(conditions)} FROM ({_ONE_ROW})", state_directory)
    try:
        return all(value is True for value in engine.execute(query).fetchall()[0])
    except duckdb.Error:
        return False
