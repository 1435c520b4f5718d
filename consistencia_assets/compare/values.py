"""When two values are equal. docs/diff.md has the rules.

The warehouse brings each value to a form such that equal forms are equal values. Forms that differ nearly
always show a difference too. The rest, which SQL cannot judge exactly on both engines, are judged by `same`.
"""

import decimal
import json
import re
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

from consistencia_assets.sides.side import Field, Kind
from consistencia_assets.store.work import Sql

_NUMBERS = ("integer", "float", "decimal")
_NUMBER = re.compile(r"(?i)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?|nan)", re.ASCII)
_EXACT = decimal.Context(
    prec=decimal.MAX_PREC, Emax=200_000, Emin=-200_000, traps=[decimal.Overflow, decimal.Subnormal]
)


@dataclass(frozen=True)
class Rule:
    """Compares text, letter for letter. Each method takes SQL and gives SQL."""

    source: Field
    target: Field
    kind: Kind = "text"

    def form(self, field: Field, value: str) -> str:
        return f"NULLIF({value}, '')" if self.source.is_cell or self.target.is_cell else value

    def key(self, field: Field, value: str) -> str:
        """A form that people can read. It is text, unless `has_integer_keys`."""
        return self.form(field, value)

    def differs(self, expected: str, found: str) -> str:
        return f"{self.form(self.source, expected)} IS DISTINCT FROM {self.form(self.target, found)}"

    def unsure(self, expected: str, found: str) -> str | None:
        """Where `differs` holds, whether `same` must have the last word. None: never."""
        return None

    def same(self, expected: str, found: str) -> bool:
        return False

    @property
    def compared_as(self) -> str | None:
        """How the column was compared, such as "a number, within 0.01". None if it was as its own type on both sides."""
        return None if self.source.kind == self.target.kind == self.kind else self.kind

    @property
    def has_integer_keys(self) -> bool:
        return self.source.kind == self.target.kind == "integer"

    def _text(self, field: Field, value: str) -> str:
        return Rule.form(self, field, value) if field.sql_type == "STRING" else f"CAST({value} AS STRING)"


class AnyCase(Rule):
    """uuids, booleans, and bytes in hexadecimal."""

    def form(self, field: Field, value: str) -> str:
        return f"LOWER({self._text(field, value)})"


class TimeOfDay(Rule):
    def form(self, field: Field, value: str) -> str:
        return _without_trailing_zeros(self._text(field, value), r"\d\d:\d\d:\d\d")


class Json(Rule):
    def unsure(self, expected: str, found: str) -> str:
        return "TRUE"

    def same(self, expected: str, found: str) -> bool:
        def number(text: str) -> tuple[str, object]:  # Tagged, since Python takes true for 1.
            return "number", text if "N" in text else Decimal(text)

        with suppress(ValueError, RecursionError, ArithmeticError):
            one, other = (
                json.loads(text, parse_int=number, parse_float=number, parse_constant=number)
                for text in (expected, found)
            )
            return bool(one == other)
        return False


@dataclass(frozen=True)
class Number(Rule):
    tolerance: Decimal = Decimal(0)

    def form(self, field: Field, value: str) -> str:
        return value if self._is_native else self._plain(field, value)

    def key(self, field: Field, value: str) -> str:
        if self.has_integer_keys:
            return value
        # A key that is text stays as it is written, so 007 is not 7.
        if field.kind not in _NUMBERS:
            return self._text(field, value)
        # DuckDB spells a DECIMAL(3, 3) as .500.
        return self._plain(
            field,
            value
            if field.kind != "decimal"
            else f"IF(STARTS_WITH({value}, '.'), '0' || {value}, REPLACE({value}, '-.', '-0.'))",
        )

    def differs(self, expected: str, found: str) -> str:
        within = self._by_floats(expected, found, f"< {self.tolerance:f} -")
        return super().differs(expected, found) + (f" AND NOT {within}" if self.tolerance else "")

    def unsure(self, expected: str, found: str) -> str | None:
        if self._is_native and not self.tolerance:
            return None
        return f"NOT {self._by_floats(expected, found, f'> {self.tolerance:f} +')}"

    def same(self, expected: str, found: str) -> bool:
        with suppress(ValueError, ArithmeticError):
            one, other = _decimal(self.source, expected), _decimal(self.target, found)
            if not (one.is_finite() and other.is_finite()):
                return one == other or (one.is_nan() and other.is_nan())
            return _EXACT.subtract(one, other).copy_abs() <= self.tolerance
        return False

    @property
    def _is_native(self) -> bool:
        return self.source.kind == self.target.kind and self.source.kind in ("integer", "float")

    def _plain(self, field: Field, value: str) -> str:
        text = self._text(field, value)
        return text if field.kind == "integer" else _without_trailing_zeros(text, r"-?\d+")

    def _by_floats(self, expected: str, found: str, limit: str) -> str:
        """Whether their distance is on that side of the limit by more than floats can be out."""
        a, b = (f"SAFE_CAST(CAST({value} AS STRING) AS FLOAT64)" for value in (expected, found))
        error = f"1e-14 * (ABS({a}) + ABS({b}) + {self.tolerance:f}) "
        return f"IF(ABS({a}) < 1e300 AND ABS({b}) < 1e300, ABS({a} - {b}) {limit} ({error} + 1e-300), FALSE)"


class Day(Rule):
    def form(self, field: Field, value: str) -> str:
        if field.kind == "date":
            return f"CASE {value} WHEN 'infinity' THEN '9999-12-31' WHEN '-infinity' THEN '0001-01-01' ELSE {value} END"
        return f"COALESCE(CAST(DATE({instant(field, value)}) AS STRING), {self._text(field, value)})"


class Instant(Rule):
    """To the coarser of the two precisions. A copy may have cut the finer value, or rounded it."""

    def form(self, field: Field, value: str) -> str:
        if self._digits > 6:
            return value
        micros = self._micros(field, value)
        if self.source.sql_type == self.target.sql_type == "TIMESTAMP":
            return micros
        return f"COALESCE(CAST({micros} AS STRING), '?' || {self._text(field, value)})"

    def key(self, field: Field, value: str) -> str:
        if self._digits > 6:
            return value
        shown = f"CAST(TIMESTAMP_MICROS({self._micros(field, value)}) AS STRING)"
        return f"COALESCE({shown}, {self._text(field, value)})"

    def differs(self, expected: str, found: str) -> str:
        if self.source.digits == self.target.digits or self._digits >= 6:
            return super().differs(expected, found)
        rounded = (self._micros(*side, rounded=True) for side in ((self.source, expected), (self.target, found)))
        return f"{super().differs(expected, found)} AND COALESCE({' != '.join(rounded)}, TRUE)"

    def unsure(self, expected: str, found: str) -> str | None:
        return "TRUE" if self._digits > 6 else None

    def same(self, expected: str, found: str) -> bool:
        def meaning(text: str) -> tuple[datetime, str]:
            moment, fraction = datetime.fromisoformat(text), re.search(r"\.(\d+)", text)
            digits = fraction[1][: self._digits].rstrip("0") if fraction else ""
            return moment.replace(tzinfo=moment.tzinfo or UTC), digits

        with suppress(ValueError):
            return meaning(expected) == meaning(found)
        return False

    @property
    def _digits(self) -> int:
        return min(self.source.digits, self.target.digits)

    def _micros(self, field: Field, value: str, *, rounded: bool = False) -> str:
        micros = f"UNIX_MICROS({instant(field, value)})"
        if field.digits == self._digits or self._digits >= 6:
            return micros
        unit = 10 ** (6 - self._digits)
        micros = f"({micros} + {unit // 2})" if rounded else micros
        return f"({micros} - MOD(MOD({micros}, {unit}) + {unit}, {unit}))"


_RULES: dict[Kind, type[Rule]] = {
    "text": Rule,
    "uuid": AnyCase,
    "boolean": AnyCase,
    "bytes": AnyCase,
    "time": TimeOfDay,
    "json": Json,
    "decimal": Number,
    "date": Day,
    "timestamp": Instant,
}


def rule_for(source: Field, target: Field, *, is_key: bool = False, as_number: bool = False) -> Rule | None:
    """None if the two types cannot be compared. `as_number` says that cells are numbers, however they look."""
    kinds: set[Kind] = {"decimal" if field.kind in _NUMBERS else field.kind for field in (source, target)} - {"text"}
    spelt: set[Kind] = {field.spells or "text" for field in (source, target) if field.is_cell}
    if source.is_cell and target.is_cell:
        has_codes = source.has_leading_zeros or target.has_leading_zeros
        # Two files have no types. Keys stay as written, except that a spreadsheet respells dates.
        kinds = spelt - {"text"} if not (has_codes or is_key) or spelt <= {"date", "timestamp"} else set()
        if len(kinds) > 1 and kinds & {"boolean", "date", "timestamp"}:
            kinds -= {"decimal"}  # Numbers stand for those too: 1 for true, 20260727 for a date.
        kinds = {"decimal"} if as_number else kinds if len(kinds) == 1 or kinds == {"date", "timestamp"} else set()
    elif kinds == {"timestamp"} and spelt == {"date"}:
        kinds = {"date"}
    if kinds == {"date", "timestamp"}:
        kinds = {"date"}
    kind: Kind = min(kinds) if kinds else "text"
    if len(kinds) > 1 or kind == "other" or (is_key and kind == "json"):
        return None
    return _RULES[kind](source, target, kind)


def instant(field: Field, value: str) -> str:
    """A TIMESTAMP, or NULL. `infinity` is the last that both engines have, to the column's precision."""
    if field.spells in ("date", "timestamp") and field.digits <= 6:  # Such cells need neither step.
        return f"SAFE_CAST({value} AS TIMESTAMP)"
    if field.sql_type != "TIMESTAMP":
        value = f"SAFE_CAST(REGEXP_REPLACE({value}, r'(\\.\\d\\d\\d\\d\\d\\d)\\d+', r'\\1') AS TIMESTAMP)"
    last = f"9999-12-31 23:59:59.{'9' * min(field.digits, 6):0<6}"
    first, last = "TIMESTAMP '0001-01-01 00:00:00+00'", f"TIMESTAMP '{last}+00'"
    return f"CASE WHEN {value} < {first} THEN {first} WHEN {value} > {last} THEN {last} ELSE {value} END"


def _without_trailing_zeros(text: str, before_the_point: str) -> str:
    # ENDS_WITH spares most values the pattern, which is five times as slow.
    has_some = f"ENDS_WITH({text}, '0') AND REGEXP_CONTAINS({text}, r'^{before_the_point}\\.\\d+$')"
    return f"IF({has_some}, REGEXP_REPLACE({text}, r'\\.?0+$', ''), {text})"


def _decimal(field: Field, text: str) -> Decimal:
    """A float stands for its shortest decimal, which not every engine prints."""
    if not _NUMBER.fullmatch(text):
        raise ValueError(text)
    return Decimal(repr(float(text)) if field.kind == "float" else text)


def signed(rows: Sql, forms: Sequence[str]) -> Sql:
    """The rows with a `signature`, a number that is equal where all the forms are."""
    if not forms:
        return Sql("(SELECT *, 0 AS signature FROM {rows})", {"rows": rows})
    # As columns, since a signature may name each several times.
    names = ", ".join(f"form{n}" for n in range(len(forms)))
    formed = ", ".join(f"{form} AS form{n}" for n, form in enumerate(forms))
    signature = f"FARM_FINGERPRINT(TO_JSON_STRING(STRUCT({names})))"
    return Sql(
        f"(SELECT * EXCEPT ({names}), {signature} AS signature FROM (SELECT *, {formed} FROM {{rows}}))", {"rows": rows}
    )
