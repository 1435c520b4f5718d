"""Builds a query from a Jinja template and the inputs that are passed to it.

A template sees only its own inputs. What `{{ name }}` becomes depends on the input:

| input | becomes |
|---|---|
| `Table`, `WorkTable` | the name of that table |
| `Query` | a subquery, in parentheses |
| `Fragment` | its text, as it is |
| `Identifier`, `Condition` | a user's column name or condition, quoted or parsed by the warehouse |
| `Subquery` | a user's query, in parentheses |
| `Expression` | our SQL for one column, which is translated by itself |
| text, a number, a boolean, a time, a list of texts | a bound parameter, so that data is never read as SQL |

A template can also read attributes, as in `{{ window.lower }}`, and call the macros `as_text`, `folded` and `as_time`.
"""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from datetime import date
from functools import cache, lru_cache
from importlib.resources import files
from pathlib import PurePosixPath

import jinja2
from jinja2.meta import find_undeclared_variables
from jinja2.runtime import Context

from consistencia_assets.core.text import BLANKS
from consistencia_assets.warehouse.interface import Named, Parameter, Query, Table, WorkTable

# Anything that a query can select from.
Relation = Table | WorkTable | Query


@dataclass(frozen=True)
class Fragment:
    """A part of a query that is no query itself, such as a condition or a list of columns.

    `Fragment("k0, k1")` is for text that our own code has put together. `fragment` makes one that has inputs.
    """

    text: str
    tables: Mapping[str, Named] = field(default_factory=dict)
    parameters: Mapping[str, Parameter] = field(default_factory=dict)


def sql_file(path: str, /, **inputs: object) -> Query:
    """The query in a file of this package. The query takes the file's name, which labels its job in BigQuery."""
    rendered = _render(path, read_template(path), inputs)
    return Query(PurePosixPath(path).stem, rendered.text, rendered.tables, rendered.parameters)


def sql(template: str, /, **inputs: object) -> Query:
    """A query that is too short to deserve a file."""
    rendered = _render(template, template, inputs)
    return Query("query", rendered.text, rendered.tables, rendered.parameters)


def fragment(template: str, /, **inputs: object) -> Fragment:
    """A part of a query that has inputs of its own, such as a condition that tests a column against a value."""
    return _render(template, template, inputs)


def join_with(separator: str, parts: Iterable[Fragment | Query]) -> Fragment:
    """The parts one after another, as in `join_with(" OR ", conditions)`."""
    bindings = _Bindings()
    return bindings.fragment(separator.join(bindings.place(part) for part in parts))


def union_all(queries: Iterable[Query]) -> Query:
    """One query with the rows of all of them. Their columns are matched by position."""
    return sql("{{ queries }}", queries=join_with("\nUNION ALL\n", queries))


def as_text(column: str) -> Fragment:
    """The column as text that is compared byte for byte. A column's own collation may take A for a, or Ñ for N."""
    return Fragment(f"COLLATE(CAST({column} AS STRING), '')")


def folded(column: str) -> Fragment:
    """The column as a key: trimmed, in lower case, in Unicode's composed form, and NULL when it is blank."""
    template = "NULLIF(NORMALIZE(LOWER(TRIM({{ text }}, {{ blanks }})), NFC), '')"
    return fragment(template, text=as_text(column), blanks=BLANKS)


def as_time(column: str) -> Fragment:
    """The column as a TIMESTAMP. People write an unknown time as the year 1 or as `infinity`, so those are NULL."""
    time = f"CAST({column} AS TIMESTAMP)"
    is_usable = f"{time} >= TIMESTAMP '1970-01-01 00:00:00+00' AND {time} < TIMESTAMP '3000-01-01 00:00:00+00'"
    return Fragment(f"IF({is_usable}, {time}, NULL)")


class _Bindings:
    """The tables and the parameters of one query while it is rendered, each under a placeholder of its own."""

    def __init__(self) -> None:
        self._placeholders: dict[Named, str] = {}
        self._parameters: dict[str, Parameter] = {}
        self._names_by_identity: dict[int, str] = {}

    def place(self, value: object) -> str:
        """Binds the value, and returns the text that represents it in the query."""
        if isinstance(value, Query):
            return f"(\n{self._renumbered(value)}\n)"
        if isinstance(value, Fragment):
            return self._renumbered(value)
        if isinstance(value, Named):
            return "{" + self._placeholders.setdefault(value, f"t{len(self._placeholders)}") + "}"
        if isinstance(value, str | int | date | list | tuple):
            return "@" + self._parameter_name(value)
        raise TypeError(f"A query cannot take a value of the type {type(value).__name__}.")

    def fragment(self, text: str) -> Fragment:
        """The rendered text, together with everything that was bound for it."""
        return Fragment(text, {name: named for named, name in self._placeholders.items()}, self._parameters)

    def _renumbered(self, part: Query | Fragment) -> str:
        """The text of a query that was rendered earlier, with this query's placeholders in place of its own."""
        bound = {f"{{{name}}}": named for name, named in part.tables.items()} | {
            f"@{name}": value for name, value in part.parameters.items()
        }
        placed = {placeholder: self.place(value) for placeholder, value in bound.items()}
        return re.sub(r"\{\w+\}|@\w+", lambda found: placed.get(found[0], found[0]), part.text) if placed else part.text

    def _parameter_name(self, value: Parameter) -> str:
        """Binds the value as a parameter, and returns the parameter's name."""
        # rewriting.py knows a TRIM of the blanks by this name, and gives DuckDB a form that is twenty times faster.
        if value is BLANKS:
            self._parameters["blanks"] = BLANKS
            return "blanks"
        # An input that is used twice is bound once. Two inputs that only happen to be equal stay apart, because
        # otherwise the text would depend on the values, and DuckDB's cached translation of the text could not be used.
        name = f"p{len(self._parameters)}"
        if not isinstance(value, int):  # Python shares one object among all equal booleans and small numbers.
            name = self._names_by_identity.setdefault(id(value), name)
        self._parameters[name] = value
        return name


@jinja2.pass_context
def _place(context: Context, value: object) -> str:
    """Jinja calls this for each `{{ … }}`, so nothing reaches the text of a query in any other way."""
    if isinstance(value, jinja2.Undefined):
        return str(value)  # This raises Jinja's own error, which names what is missing.
    bindings: _Bindings = context["_bindings"]
    return bindings.place(value)


_JINJA = jinja2.Environment(undefined=jinja2.StrictUndefined, finalize=_place, trim_blocks=True, lstrip_blocks=True)
_JINJA.globals.update(as_text=as_text, folded=folded, as_time=as_time)


def _render(label: str, text: str, inputs: Mapping[str, object]) -> Fragment:
    """Renders a template, and raises unless it was given exactly the inputs it names. `label` is for that error."""
    template, names = _compiled(text)
    if names != inputs.keys():
        raise TypeError(f"The query {label} takes {sorted(names)}, and was given {sorted(inputs)}.")
    bindings = _Bindings()
    return bindings.fragment(template.render(inputs, _bindings=bindings))


@lru_cache(maxsize=1024)
def _compiled(text: str) -> tuple[jinja2.Template, set[str]]:
    """The template, and the names of the inputs that it takes."""
    tree = _JINJA.parse(text)
    return _JINJA.from_string(tree), find_undeclared_variables(tree)


@cache
def read_template(path: str) -> str:
    """The text of a .sql file of this package, without its lines of comment."""
    # Only a comment that has a line to itself is removed. Jinja would read one at the end of a line of SQL.
    return re.sub(r"(?m)^ *--.*\n", "", files("consistencia_assets").joinpath(path).read_text(encoding="utf-8"))
