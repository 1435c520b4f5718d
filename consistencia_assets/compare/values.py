"""The rules that say when two values are equal, one for each kind of column. See docs/reference/diff.md.

A rule writes SQL that brings each value to a *form*, such as a number without its trailing zeros. Values with equal
forms are equal. Values with different forms nearly always differ. The few that SQL cannot judge exactly on both
DuckDB and BigQuery, such as two texts of one JSON value, are judged in Python by `Rule.same`.

A column with `is_cell` is from a CSV or a sheet, so it is text with no declared type, and its `cell_kind` is what all
its filled cells parse as. A column's `digits` is how many digits of a second its timestamps keep.

A database that sums its own rows writes each value as text by `systems/digests.py`. Two values with the same text there
must be equal here, so check that module whenever a rule gets stricter.
"""

import decimal
import re
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

from consistencia_assets.compare.meanings import interval_meaning, is_array_literal_of, json_meaning
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.nesting import TOO_DEEP, is_too_deep
from consistencia_assets.systems.side import SHEET_DIGITS, Field, Kind

_NUMBERS = ("integer", "float", "decimal")
_NUMBER = re.compile(r"(?i)[+-]?((\d+\.?\d*|\.\d+)(e[+-]?\d+)?|inf(inity)?|nan)", re.ASCII)
# Text that starts like this is a code and not a number: a number would lose a postcode's zero or a telephone's plus.
# So is 12E3, which a spreadsheet turns into 12000. Programs write an exponent with a point, a sign or a small e.
_CODE = re.compile(r"-?0\d|\+|\d+E\d+$")
# The name of a type of arrays, as a database writes it (`integer[]`, `ARRAY<INT64>`) or as Arrow does (`list<int64>`).
_ARRAY_TYPE = re.compile(r"(?is).*\[\d*\]|(array|list|large_list)<.*")
# How a result names each kind, in sentences such as "Compared as a number: amount."
_NAMES: dict[Kind, str] = {
    "decimal": "a number",
    "boolean": "true or false",
    "timestamp": "a time",
    "date": "a date",
    "time": "a time of day",
    "interval": "an interval",
    "uuid": "a uuid",
    "json": "JSON",
    "bytes": "bytes",
}
# How a result names a precision, by the digits of a second.
_PRECISIONS = {0: "the second", 3: "the millisecond", 6: "the microsecond"}
# Arithmetic that never rounds. An absurd exponent raises an error, where it would otherwise use up the memory.
_EXACT = decimal.Context(
    prec=decimal.MAX_PREC, Emax=200_000, Emin=-200_000, traps=[decimal.Overflow, decimal.Subnormal]
)


@dataclass(frozen=True)
class Rule:
    """How a column of the source is compared with a column of the target. This base class compares text exactly.

    Apart from `same`, each method takes SQL expressions for values and returns an SQL expression. The parameter `field`
    is `source` or `target`, and says which side the value comes from.
    """

    source: Field
    target: Field
    # What both columns are compared as, which may not be the type of either.
    kind: Kind = "text"

    def form(self, field: Field, value: str) -> str:
        """The value in the form in which it is compared. A file cannot tell '' from NULL, so against one they match."""
        return f"NULLIF({value}, '')" if self.source.is_cell or self.target.is_cell else value

    def key(self, field: Field, value: str) -> str:
        """The form of a value that is part of a key. Reports show it, so it is readable text, or else an integer."""
        return self.form(field, value)

    def differs(self, expected: str, found: str) -> str:
        """A condition that is true if the source's value, `expected`, may differ from the target's, `found`."""
        return f"{self.form(self.source, expected)} IS DISTINCT FROM {self.form(self.target, found)}"

    def unsure(self, expected: str, found: str) -> str | None:
        """A condition that is true if `differs` may be wrong, so that `same` must decide. None means it never is."""
        return None

    def same(self, expected: str, found: str) -> bool:
        """Whether two values, given as text, are equal after all. It is asked only about those that are `unsure`."""
        return False

    def likeness(self, field: Field, value: str) -> str | None:
        """Something that any two equal values share, and few others do. None means that SQL has no such thing."""
        is_decided_by_form = self.unsure(value, value) is None and self.differs("a", "b") == Rule.differs(
            self, "a", "b"
        )
        return self.form(field, value) if is_decided_by_form else None

    @property
    def compared_as(self) -> str | None:
        """How the column is compared, such as "a number, within 0.01". None means exactly, and as its own type."""
        kinds = {"decimal" if field.kind in _NUMBERS else field.kind for field in self._fields}
        if kinds == {self.kind} and not self._allowances:
            return None
        return ", ".join([_NAMES.get(self.kind, "text"), *self._allowances])

    @property
    def has_integer_keys(self) -> bool:
        """Whether `key` gives an integer. Otherwise it gives text."""
        return self.source.kind == self.target.kind == "integer"

    @property
    def _fields(self) -> tuple[Field, Field]:
        return self.source, self.target

    @property
    def _allowances(self) -> list[str]:
        """A phrase for each way in which values that are not quite the same count as equal."""
        if self.kind != "text":
            return []
        is_empty_null = self.source.is_cell != self.target.is_cell and any(
            field.has_empty_cells for field in self._fields
        )
        return self._sheet_allowance + (["where an empty cell equals both NULL and ''"] if is_empty_null else [])

    @property
    def _sheet_allowance(self) -> list[str]:
        """One such phrase if a side is a spreadsheet with fractions in this column, and otherwise none."""
        has_some = any(field.has_sheet_fractions for field in self._fields)
        return [f"to the {SHEET_DIGITS} digits that a sheet shows"] if has_some else []

    def _text(self, field: Field, value: str) -> str:
        """The value as text, where '' is NULL if a side is a file."""
        return Rule.form(self, field, value) if field.sql_type == "STRING" else f"CAST({value} AS STRING)"


class Unpadded(Rule):
    """A CHAR(n) against other text. Some exports keep its padding, and others drop it."""

    def form(self, field: Field, value: str) -> str:
        return super().form(field, f"RTRIM({value}, ' ')")

    @property
    def _allowances(self) -> list[str]:
        return ["without trailing spaces", *super()._allowances]


class Address(Rule):
    """PostgreSQL's inet. For a single host, a cast to text adds /32 or /128, and an export does not."""

    def form(self, field: Field, value: str) -> str:
        return super().form(field, rf"REGEXP_REPLACE({value}, r'^([\d.]+)/32$|^(.+)/128$', r'\1\2')")


class AnyCase(Rule):
    """A uuid or a boolean, whose text is compared without regard to case."""

    def form(self, field: Field, value: str) -> str:
        return f"LOWER({self._text(field, value)})"


class IntegerAsBoolean(AnyCase):
    """A boolean against an integer that stands for one, as TINYINT(1) does. Only 1 is true, and only 0 false."""

    def form(self, field: Field, value: str) -> str:
        text = super().form(field, value)
        return f"CASE {value} WHEN 1 THEN 'true' WHEN 0 THEN 'false' ELSE {text} END" if field.may_be_boolean else text


class Bytes(AnyCase):
    r"""Bytes, compared in hexadecimal. PostgreSQL exports them with the prefix \x, and Cassandra with 0x."""

    def form(self, field: Field, value: str) -> str:
        # In the pattern, \x5c is a backslash.
        digits = rf"REGEXP_REPLACE({value}, r'^(\x5c|0)x', '')" if field.kind == "text" else value
        return super().form(field, digits)


class TimeOfDay(Rule):
    """A time without a date, where 14:30:00.500 equals 14:30:00.5."""

    def form(self, field: Field, value: str) -> str:
        return plain_time(self._text(field, value))


class Interval(Rule):
    """A length of time. Each database writes one in its own way, so Python judges the texts that differ."""

    def unsure(self, expected: str, found: str) -> str:
        return "TRUE"

    def same(self, expected: str, found: str) -> bool:
        with suppress(ValueError):
            return interval_meaning(expected) == interval_meaning(found)
        return False


class Json(Rule):
    """A JSON value, a record or an array. Python parses the texts that differ, and compares what they mean."""

    def unsure(self, expected: str, found: str) -> str:
        return "TRUE"

    def same(self, expected: str, found: str) -> bool:
        if is_too_deep(expected) or is_too_deep(found):
            raise Refused(f"The column {self.source.name} {TOO_DEEP}")
        with suppress(ValueError, ArithmeticError):
            # One side may be an export of a PostgreSQL array, as {a,b}, where the other has the array itself.
            for field, text, other, array in (
                (self.source, expected, self.target, found),
                (self.target, found, self.source, expected),
            ):
                # A column of JSON lines that has an object somewhere gives its plain texts in quotes.
                if field.kind == "text" and other.is_untyped and json_meaning(array) == text:
                    return True
                if field.kind == "text" and text.startswith("{") and _ARRAY_TYPE.fullmatch(_type_of(other)):
                    return is_array_literal_of(text, json_meaning(array), of_times="timestamp" in _type_of(other))
            return bool(json_meaning(expected) == json_meaning(found))
        return False


@dataclass(frozen=True)
class Number(Rule):
    """A number of any type, or text that holds one. Its digits are compared, so 1.50 equals 1.5 and nothing rounds."""

    tolerance: Decimal = Decimal(0)
    # True if the user has said that the column holds numbers, by giving it a tolerance. The text 007 then equals 7.
    reads_codes: bool = False

    def form(self, field: Field, value: str) -> str:
        return value if self._is_native else self._plain(field, value)

    def key(self, field: Field, value: str) -> str:
        if self.has_integer_keys:
            return value
        # A key that is text stays as it is written, so 007 is not 7.
        if field.kind not in _NUMBERS:
            return self._text(field, value)
        if field.kind == "decimal":
            value = with_leading_zero(value)
        return self._plain(field, value)

    def differs(self, expected: str, found: str) -> str:
        if not self.tolerance:
            return super().differs(expected, found)
        return f"{super().differs(expected, found)} AND NOT {self._is_clearly(expected, found, within=True)}"

    def unsure(self, expected: str, found: str) -> str | None:
        if self._is_native and not self.tolerance:
            return None
        return f"NOT {self._is_clearly(expected, found, within=False)}"

    def likeness(self, field: Field, value: str) -> str | None:
        if self.tolerance or self._sheet_allowance:
            return None
        # Equal numbers are nearest to the same float. Adding zero turns -0 into 0.
        return f"SAFE_CAST(CAST({value} AS STRING) AS FLOAT64) + 0"

    def same(self, expected: str, found: str) -> bool:
        sides = (self.source, expected), (self.target, found)
        if not self.reads_codes and any(field.kind == "text" and _CODE.match(text) for field, text in sides):
            return False
        with suppress(ValueError, ArithmeticError):
            one, other = (_decimal(*side) for side in sides)
            if not (one.is_finite() and other.is_finite()):
                return one == other or (one.is_nan() and other.is_nan())
            pairs = [(one, other)]
            if self._sheet_allowance:
                pairs.append((_as_a_sheet_shows(self.source, one), _as_a_sheet_shows(self.target, other)))
            return any(_EXACT.subtract(*pair).copy_abs() <= self.tolerance for pair in pairs)
        return False

    @property
    def _allowances(self) -> list[str]:
        within = [f"within {self.tolerance:f}"] if self.tolerance else []
        signs = sorted(self.source.currency_signs | self.target.currency_signs)
        return within + self._sheet_allowance + ([f"without {' or '.join(signs)}"] if signs else [])

    @property
    def _is_native(self) -> bool:
        """Whether both columns are integers or both are floats, which SQL can compare as they are."""
        return self.source.kind == self.target.kind and self.source.kind in ("integer", "float")

    def _plain(self, field: Field, value: str) -> str:
        """The number as text, without trailing zeros after its point."""
        text = self._text(field, value)
        return text if field.kind == "integer" else plain_number(text)

    def _is_clearly(self, expected: str, found: str, *, within: bool) -> str:
        """A condition that is true if the numbers are clearly within the tolerance, or else clearly beyond it.

        It computes with floats, so "clearly" means by more than their rounding error. Closer cases go to `same`.
        """
        limit = f"< {self.tolerance:f} -" if within else f"> {self.tolerance:f} +"
        a, b = (f"SAFE_CAST(CAST({value} AS STRING) AS FLOAT64)" for value in (expected, found))
        # 1e-14 is well above a float's relative error. 1e300 keeps the sums from overflowing, and 1e-300 covers the
        # numbers that are too small for a float.
        error = f"1e-14 * (ABS({a}) + ABS({b}) + {self.tolerance:f}) "
        return f"IF(ABS({a}) < 1e300 AND ABS({b}) < 1e300, ABS({a} - {b}) {limit} ({error} + 1e-300), FALSE)"


class Day(Rule):
    """A date, against a date or a time. A time equals a date only at midnight, in UTC.

    PostgreSQL's `infinity` equals the last day of the year 9999, and also its last instant, since copies store it so.
    """

    def form(self, field: Field, value: str) -> str:
        if field.kind == "date":
            return f"CASE {value} WHEN 'infinity' THEN '9999-12-31' WHEN '-infinity' THEN '0001-01-01' ELSE {value} END"
        moment = instant(field, value)
        # A day has 86,400,000,000 microseconds, so this is true at midnight.
        is_a_day = f"MOD(UNIX_MICROS({moment}), 86400000000) = 0"
        if field.sql_type == "STRING" and field.cell_kind != "date":  # Text may have digits that a TIMESTAMP drops.
            is_a_day += rf" AND NOT REGEXP_CONTAINS({value}, r'\.\d*[1-9]')"
        day = f"CAST(DATE({moment}) AS STRING)"
        return f"IF(({is_a_day}) OR {moment} = {_last_instant(field)}, {day}, {self._text(field, value)})"

    @property
    def _allowances(self) -> list[str]:
        has_times = any("timestamp" in (field.kind, field.cell_kind) for field in self._fields)
        return ["which a time equals only at midnight UTC"] if has_times else []


class Instant(Rule):
    """A point in time, compared to the precision of the coarser of the two types.

    A copy into that type may have cut the finer value or rounded it, and either counts as equal. When both types keep
    more than microseconds, the values are read as text, and Python judges those that differ.
    """

    def form(self, field: Field, value: str) -> str:
        if self._digits > 6:
            return value
        micros = self._micros(field, value)
        if self.source.sql_type == self.target.sql_type == "TIMESTAMP":
            return micros
        # Text that does not parse as a time is compared as text. The question mark before it keeps a text of digits
        # from equalling a time with that number of microseconds.
        return f"COALESCE(CAST({micros} AS STRING), '?' || {self._text(field, value)})"

    def key(self, field: Field, value: str) -> str:
        if self._digits > 6:
            return value
        shown = f"CAST(TIMESTAMP_MICROS({self._micros(field, value)}) AS STRING)"
        return f"COALESCE({shown}, {self._text(field, value)})"

    def differs(self, expected: str, found: str) -> str:
        if self.source.digits == self.target.digits or self._digits >= 6:
            return super().differs(expected, found)
        # `form` cuts the finer value to the coarser precision, but the copy may have rounded it instead. So the values
        # differ only if they also differ when the finer one is rounded.
        rounded = (self._micros(*side, rounded=True) for side in ((self.source, expected), (self.target, found)))
        return f"{super().differs(expected, found)} AND COALESCE({' != '.join(rounded)}, TRUE)"

    def unsure(self, expected: str, found: str) -> str | None:
        return "TRUE" if self._digits > 6 else None

    def same(self, expected: str, found: str) -> bool:
        def meaning(text: str) -> tuple[datetime, str]:
            """The time, and the digits of its second that both types keep, since a datetime has only six."""
            moment, fraction = datetime.fromisoformat(text), re.search(r"\.(\d+)", text)
            digits = fraction[1][: self._digits].rstrip("0") if fraction else ""
            return moment.replace(tzinfo=moment.tzinfo or UTC), digits

        with suppress(ValueError):
            return meaning(expected) == meaning(found)
        return False

    @property
    def _allowances(self) -> list[str]:
        # A column of text may have any number of digits.
        has_text = any(field.kind == "text" and not field.is_cell for field in self._fields)
        if self.source.digits == self.target.digits and not has_text:
            return []
        return [f"to {_PRECISIONS.get(self._digits, f'1/{10**self._digits:,} of a second')}"]

    @property
    def _digits(self) -> int:
        """How many digits of a second both types keep."""
        return min(self.source.digits, self.target.digits)

    def _micros(self, field: Field, value: str, *, rounded: bool = False) -> str:
        """The time in microseconds since 1970, cut or `rounded` to the digits that both types keep."""
        micros = f"UNIX_MICROS({instant(field, value)})"
        if field.digits == self._digits or self._digits >= 6:
            return micros
        unit = 10 ** (6 - self._digits)
        micros = f"({micros} + {unit // 2})" if rounded else micros
        # MOD is negative for a time before 1970. Taking it twice cuts such a time towards the past too.
        return f"({micros} - MOD(MOD({micros}, {unit}) + {unit}, {unit}))"


_RULES: dict[Kind, type[Rule]] = {
    "text": Rule,
    "uuid": AnyCase,
    "boolean": AnyCase,
    "bytes": Bytes,
    "interval": Interval,
    "time": TimeOfDay,
    "json": Json,
    "date": Day,
    "timestamp": Instant,
    "other": Rule,
}


def rule_for(source: Field, target: Field, *, is_key: bool = False, as_number: bool = False) -> Rule | None:
    """The rule for these two columns, or None if their types cannot be compared.

    `as_number` says that the cells of a file are numbers, however they look.
    """
    for integers, other in ((source, target), (target, source)):
        if integers.may_be_boolean and "boolean" in (other.kind, other.cell_kind):
            return IntegerAsBoolean(source, target, "boolean")
    kinds = _kinds_besides_text(source, target, is_key=is_key, as_number=as_number)
    kind: Kind = min(kinds) if kinds else "text"
    if len(kinds) > 1 or kind == "unreadable" or (is_key and kind == "json"):
        return None
    if kind == "other" or (is_key and kind == "interval"):
        # Such values are compared as text, and two different types may write one value in two ways. So the first words
        # of the types' names must agree.
        types = {re.split(r"\W", _type_of(field).lower())[0] for field in (source, target) if field.kind == kind}
        if len(types) > 1:
            return None
        return (Address if types == {"inet"} else _RULES[kind])(source, target, kind)
    # The second look asks a database for a key exactly as it is written, so a key is trimmed only against a file.
    if kind == "text" and source.is_padded != target.is_padded and (source.is_cell or target.is_cell or not is_key):
        return Unpadded(source, target)
    if kind == "decimal":
        return Number(source, target, kind, reads_codes=as_number)
    return _RULES[kind](source, target, kind)


def _kinds_besides_text(source: Field, target: Field, *, is_key: bool, as_number: bool) -> set[Kind]:
    """The kinds that the columns ask to be compared as. With none they are text, and with two they are incomparable.

    Text can be compared with any kind, and every number counts as the kind `decimal`.
    """
    kinds: set[Kind] = {"decimal" if field.kind in _NUMBERS else field.kind for field in (source, target)} - {"text"}
    cell_kinds: set[Kind] = {field.cell_kind or "text" for field in (source, target) if field.is_cell}
    if source.is_cell and target.is_cell:
        kinds = {"decimal"} if as_number else _kinds_of_two_files(source, target, cell_kinds, is_key=is_key)
    elif kinds == {"timestamp"} and cell_kinds == {"date"}:
        # A file of dates is compared with a column of times as any column of dates is.
        kinds = {"date"}
    return {"date"} if kinds == {"date", "timestamp"} else kinds


def _kinds_of_two_files(source: Field, target: Field, cell_kinds: set[Kind], *, is_key: bool) -> set[Kind]:
    """The kinds as which two files' columns are compared. Files have no types, so the look of their cells decides.

    When in doubt the result is empty, which means text.
    """
    if len(source.currency_signs | target.currency_signs) > 1:
        # As numbers, $5 would equal 5 €.
        cell_kinds = cell_kinds - {"decimal"}
    # Keys and codes stay as they are written. Dates are the exception, since a spreadsheet reformats them on saving.
    is_code = is_key or source.has_codes or target.has_codes
    if is_code and not cell_kinds <= {"date", "timestamp"}:
        return set()
    kinds = cell_kinds - {"text"}
    if len(kinds) > 1 and kinds & {"boolean", "date", "timestamp"}:
        # One file has booleans or times. If the other has numbers, they may be the same values, written as 1 for true
        # or 20260727 for a date, so the first file's kind is used.
        kinds -= {"decimal"}
    return kinds if len(kinds) == 1 or kinds == {"date", "timestamp"} else set()


def instant(field: Field, value: str) -> str:
    """SQL that reads a value of that column as a TIMESTAMP, which is NULL if the value is no time.

    `infinity` becomes the last instant that both DuckDB and BigQuery have, to the column's precision.
    """
    # A file's cells that all hold times have already been rewritten as ISO text, within the usual years.
    if field.cell_kind in ("date", "timestamp") and field.digits <= 6:
        return f"SAFE_CAST({value} AS TIMESTAMP)"
    if field.sql_type != "TIMESTAMP":
        # BigQuery cannot cast a time with more than six digits of a second, so the rest are cut off first.
        value = f"SAFE_CAST(REGEXP_REPLACE({value}, r'(\\.\\d\\d\\d\\d\\d\\d)\\d+', r'\\1') AS TIMESTAMP)"
    first, last = "TIMESTAMP '0001-01-01 00:00:00+00'", _last_instant(field)
    # DuckDB also has years before 1 and after 9999, and those stay as they are.
    text = f"CAST({value} AS STRING)"
    before = f"IF({text} = '-infinity', {first}, {value})"
    # A time in the last instants of 9999, with more digits than the column keeps, becomes `last` too.
    after = f"IF({text} = 'infinity' OR STARTS_WITH({text}, '9999-'), {last}, {value})"
    return f"CASE WHEN {value} < {first} THEN {before} WHEN {value} > {last} THEN {after} ELSE {value} END"


def _last_instant(field: Field) -> str:
    """The last TIMESTAMP of the year 9999 that the column's type can hold."""
    return f"TIMESTAMP '9999-12-31 23:59:59.{'9' * min(field.digits, 6):0<6}+00'"


def _type_of(field: Field) -> str:
    """The name of the column's type in its own system, with any alias resolved."""
    return field.base_type or field.type_name


def plain_number(text: str) -> str:
    """SQL that writes 1.50 as 1.5, and leaves any text that is no such number as it is."""
    return _without_trailing_zeros(text, r"-?\d+")


def plain_time(text: str) -> str:
    """The same for a time of day. MySQL's may be negative, or have over 99 hours."""
    return _without_trailing_zeros(text, r"-?\d+:\d\d:\d\d")


def with_leading_zero(text: str) -> str:
    """SQL that writes .5 as 0.5. DuckDB leaves that zero out of a type such as DECIMAL(3, 3)."""
    lacks_it = f"STARTS_WITH({text}, '.') OR STARTS_WITH({text}, '-.')"
    return f"IF({lacks_it}, REPLACE({text}, '.', '0.'), {text})"


def _without_trailing_zeros(text: str, before_the_point: str) -> str:
    """SQL that drops the trailing zeros of a fraction, in text whose part before the point matches that pattern."""
    # ENDS_WITH spares most values the pattern, which is five times as slow.
    has_some = f"ENDS_WITH({text}, '0') AND REGEXP_CONTAINS({text}, r'^{before_the_point}\\.\\d+$')"
    return f"IF({has_some}, REGEXP_REPLACE({text}, r'\\.?0+$', ''), {text})"


def _decimal(field: Field, text: str) -> Decimal:
    """The exact number that the text holds. A float counts as its shortest decimal, which not every engine prints."""
    if not _NUMBER.fullmatch(text):
        raise ValueError(text)
    return Decimal(repr(float(text)) if field.kind == "float" else text)


def _as_a_sheet_shows(field: Field, number: Decimal) -> Decimal:
    """A float, rounded to the digits that a spreadsheet shows.

    A whole number is not rounded, since it may be an id. Nor is a decimal, which has no noise in its last digits.
    """
    is_float = field.kind == "float" or (field.has_sheet_fractions and Decimal(repr(float(number))) == number)
    return Decimal(f"{float(number):.{SHEET_DIGITS}g}") if is_float and number != int(number) else number
