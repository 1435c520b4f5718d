"""Translates our queries, which are written in GoogleSQL, for DuckDB.

The translator, sqlglot, is slow to import and to run. So translations are cached in files, and sqlglot is imported
only inside the functions that need it.
"""

from __future__ import annotations

import hashlib
import json
import re
import time
import uuid
from collections.abc import Mapping
from contextlib import suppress
from datetime import timedelta
from functools import cache, lru_cache
from importlib.metadata import version
from importlib.resources import files
from pathlib import Path
from typing import TYPE_CHECKING

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.text import BLANKS

if TYPE_CHECKING:
    from sqlglot import exp

_FOLDER = "consistencia-translations"
_TRANSLATION_LIFE = timedelta(days=30)


def transpile(googlesql: str, state_directory: Path | None = None) -> str:
    """The query in DuckDB's dialect. Each `{placeholder}` stays in the text, between double quotes.

    If a state directory is given, the translation is cached there for later processes.
    """
    if state_directory is None:
        return _translated(googlesql)
    path = state_directory / _FOLDER / f"{hashlib.sha256(_translator_hash() + googlesql.encode()).hexdigest()}.json"
    # The text is stored as JSON, so that a file that was cut short fails to parse and is made again.
    with suppress(OSError, ValueError):
        return str(json.loads(path.read_bytes()))
    sql = _translated(googlesql)
    with suppress(OSError):
        path.parent.mkdir(exist_ok=True)
        draft = path.with_name(f"{uuid.uuid4()}.draft")
        draft.write_text(json.dumps(sql))
        draft.replace(path)
    return sql


def drop_old_translations(state_directory: Path) -> None:
    """Deletes the cached translations that are over _TRANSLATION_LIFE old. Any that is still needed is made again."""
    for path in (state_directory / _FOLDER).glob("*"):
        with suppress(FileNotFoundError):
            if time.time() - path.stat().st_mtime > _TRANSLATION_LIFE.total_seconds():
                path.unlink()


def with_literals(sql: str, parameters: Mapping[str, object], dialect: str) -> str:
    """The text with the value of each parameter written in its place, for a view, which can take no parameters."""

    def literal(value: object) -> str:
        if isinstance(value, int):
            return str(value).upper()  # A bool is an int too, and becomes TRUE or FALSE.
        if isinstance(value, str) and re.fullmatch(r"[\w ,-]*", value):  # Such text needs no escaping.
            return f"'{value}'"
        from sqlglot import exp

        return exp.convert(value).sql(dialect)

    # A parameter is @name in GoogleSQL, and $name in DuckDB's dialect.
    return re.sub(r"[@$](\w+)", lambda name: literal(parameters[name[1]]), sql)


def parse_condition(text: str) -> exp.Expr:
    """Parses a user's `where`. Raises unless the text is one condition, which cannot end its statement."""
    import sqlglot

    try:
        [condition] = sqlglot.Dialect.get_or_raise("bigquery").parse_into(sqlglot.exp.Condition, text)
    except (sqlglot.errors.SqlglotError, ValueError):
        condition = None
    if condition is None:
        raise BadRequest(f"`where: {text}` is not a GoogleSQL condition.")
    return condition


def to_duckdb(tree: exp.Expr) -> str:
    """The text of a parsed GoogleSQL expression in DuckDB's dialect."""
    from consistencia_assets.warehouse.rewriting import written_for_duckdb

    return written_for_duckdb(tree)


@lru_cache(maxsize=2048)
def _translated(googlesql: str) -> str:
    import sqlglot

    # Each {placeholder} is put between backticks, so that sqlglot takes it for a name and keeps it.
    return to_duckdb(sqlglot.parse_one(re.sub(r"\{\w+\}", r"`\g<0>`", googlesql), read="bigquery"))


@cache
def _translator_hash() -> bytes:
    """A hash of all that a translation depends on besides the query, so that an upgrade uses no old translation."""
    code = [files(__package__).joinpath(name).read_bytes() for name in ("dialect.py", "rewriting.py")]
    return hashlib.sha256(repr((version("sqlglot"), BLANKS, code)).encode()).digest()
