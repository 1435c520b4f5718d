"""The SQL by which a database sums its own rows, so that the rows which match need not be sent.

The rows are split by their keys into *buckets* of about KEYS_PER_BUCKET. Each row is written as one text, and a
bucket's *digest* is the XOR of the SHA-256 hashes of those texts, cut to 60 bits. `compare/tables/digests.py` compares
the digests of two sides, and reads only the buckets in which they differ.

Two rows must have the same text only if a comparison finds them equal. The reverse need not hold: if two systems write
one value in two ways, its bucket is only read. A value that SQL cannot write exactly is *irregular*, and its bucket
gets no digest, so it is read too.
"""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from consistencia_assets.systems.side import DigestedColumn, Digesting, Field

# Smaller buckets would make the digests longer to send, and larger ones would have more rows read for each wrong one.
KEYS_PER_BUCKET = 64
# A hash is cut to this many hexadecimal digits, so that it fits in every system's signed integer.
HASH_DIGITS = 15
# What stands for NULL in a row's text. It is not empty, because MariaDB has a mode in which an empty text is NULL.
NULL_MARK = "N"
# A function of PostgreSQL takes at most 100 arguments, and a column needs up to three.
_COLUMNS_PER_GROUP = 32
# The microseconds from 1970 to the year 10000.
_END_OF_TIME = 253_402_300_800_000_000
# A float in this range is exactly a whole number and two fractions of 62 bits each.
_REGULAR_FLOATS = "BETWEEN 1e-21 AND 1e18"


@dataclass(frozen=True)
class DigestSql(ABC):
    """Writes the SQL for one side. Each system has a subclass, which names its own functions."""

    digesting: Digesting
    # For each of `digesting.columns`, the SQL that reads it as its field's `sql_type`.
    values: Sequence[str]

    def select_list(self, further_conditions: Sequence[str] = ()) -> str:
        """The columns `bucket`, `row_count` and `digest`, for a query that ends in GROUP BY 1.

        The digest is NULL if the bucket must be read whatever the other side has: if a key is incomplete or repeated, a
        value is irregular, or a row meets one of the `further_conditions`.
        """
        irregular = [
            *further_conditions,
            *self.irregular_conditions(),
            *(self.is_null(column.field, value) for column, value in self._key),
        ]
        irregular += [
            f"NOT ({value} = 0 OR ABS({value}) {_REGULAR_FLOATS})"
            for column, value in self.columns
            if column.field.kind == "float"
        ]
        is_sound = f"COUNT(CASE WHEN {' OR '.join(irregular)} THEN 1 END) = 0"
        if self.digesting.looks_for_repeated_keys:
            is_sound += f" AND COUNT(DISTINCT {self._key_number}) = COUNT(*)"
        row_hash = self.hash(self._row_text(self.columns, self.salt))
        digest = f"CASE WHEN {is_sound} THEN BIT_XOR({row_hash}) END"
        return f"{self.bucket} AS bucket, COUNT(*) AS row_count, {digest} AS digest"

    @property
    def bucket(self) -> str:
        """A row's bucket. Neighbouring integer keys share one, so a lost range of keys has few rows read beside it."""
        return f"MOD({self.quotient(f'COALESCE({self._key_number}, 0)', KEYS_PER_BUCKET)}, {self.bucket_count})"

    @property
    def salt(self) -> str:
        return f"'{self.digesting.salt}'"

    @property
    def bucket_count(self) -> str:
        return f"{self.digesting.bucket_count:d}"

    @abstractmethod
    def text(self, value: str) -> str:
        """The value as text, in Unicode."""

    @abstractmethod
    def integer(self, value: str) -> str:
        """A float that holds a whole number, as an integer of 64 bits."""

    @abstractmethod
    def quotient(self, dividend: str, divisor: int) -> str:
        """The division of two integers, cut towards zero."""

    @abstractmethod
    def hash(self, text: str) -> str:
        """The first HASH_DIGITS hexadecimal digits of the SHA-256 of the text in UTF-8, as an integer."""

    @abstractmethod
    def byte_length(self, text: str) -> str:
        """The length of the text in UTF-8."""

    @abstractmethod
    def microseconds(self, field: Field, value: str) -> str:
        """A timestamp as the microseconds since 1970."""

    @abstractmethod
    def without_trailing_zeros(self, field: Field, value: str) -> str:
        """A decimal or a time of day as text, without the zeros at the end of its fraction."""

    def irregular_conditions(self) -> list[str]:
        """A condition for each way in which this system can have a row whose text could not be trusted."""
        return []

    def hexadecimal(self, value: str) -> str:
        """A value of bytes as lower-case text. Most sides read it so already."""
        return self.text(value)

    def concat(self, texts: Sequence[str]) -> str:
        """The texts one after another. The result is NULL if any of them is."""
        return f"CONCAT({', '.join(texts)})"

    def separated(self, parts: Sequence[str]) -> str:
        """Those of the texts and `number`s that are not NULL, with a bar between each two."""
        return f"CONCAT_WS('|', {', '.join(parts)})"

    def number(self, value: str) -> str:
        """A number, in the form in which `separated` takes it."""
        return self.text(value)

    def is_null(self, field: Field, value: str) -> str:
        return f"{value} IS NULL"

    @property
    def columns(self) -> list[tuple[DigestedColumn, str]]:
        """Each digested column, with the SQL for its value."""
        return list(zip(self.digesting.columns, self.values, strict=True))

    @property
    def _key(self) -> list[tuple[DigestedColumn, str]]:
        return [(column, value) for column, value in self.columns if column.is_key]

    @property
    def _key_number(self) -> str:
        """An integer that is the same for rows with the same key. It is the key itself if both sides' is an integer."""
        [(first, value), *others] = self._key
        if first.is_integer_on_both_sides and not others:
            return value
        return self.hash(self._row_text(self._key))

    def _row_text(self, columns: Sequence[tuple[DigestedColumn, str]], *first: str) -> str:
        """The values with bars between them. A value that could have a bar, or be NULL_MARK, follows its length."""
        if len(columns) > _COLUMNS_PER_GROUP:
            starts = range(0, len(columns), _COLUMNS_PER_GROUP)
            return self.separated([*first, *(self._row_text(columns[n : n + _COLUMNS_PER_GROUP]) for n in starts)])
        # `separated` skips what is NULL, so each column gives either its value or the mark.
        parts = list(first)
        for column, value in columns:
            text = self._written(column, value)
            parts.append(f"CASE WHEN {self.is_null(column.field, value)} THEN '{NULL_MARK}' END")
            parts += [self.number(self.byte_length(self.text(text))), text] if column.may_be_any_text else [text]
        return self.separated(parts)

    def _written(self, column: DigestedColumn, value: str) -> str:
        """The value as the text that every system writes for it.

        `compare/values.py` has the rules by which two such values must be equal. Two keys that a comparison takes for
        the same get the same text, or a repeated key could go unseen.
        """
        field = column.field
        match field.kind:
            case "boolean":
                return f"CASE WHEN {value} THEN '1' WHEN NOT {value} THEN '0' END"
            case "integer":
                return self.number(value)
            case "float":
                return self._float(value)
            case "decimal" | "time":
                return self.without_trailing_zeros(field, value)
            case "bytes":
                return self.hexadecimal(value)
            case "timestamp":
                micros, last = self.microseconds(field, value), _END_OF_TIME - 10 ** (6 - field.digits)
                # `infinity` is read as the last microsecond of 9999, and is compared as the type's own last instant.
                is_infinite = f"{micros} BETWEEN {last} AND {_END_OF_TIME - 1}"
                can_repeat = column.is_key and field.digits < 6
                return self.number(f"CASE WHEN {is_infinite} THEN {last} ELSE {micros} END" if can_repeat else micros)
            case "date":
                day = self.text(value)
                return f"CASE {day} WHEN 'infinity' THEN '9999-12-31' WHEN '-infinity' THEN '0001-01-01' ELSE {day} END"
            case "text" if column.compared_as == "uuid":
                return f"LOWER({self.text(value)})"
        return self.text(value)

    def _float(self, value: str) -> str:
        """Each system prints floats in its own way. So a float is written as integers, by arithmetic that is exact."""
        parts, rest = [f"CASE WHEN {value} < 0 THEN '-' ELSE '+' END"], f"ABS({value})"
        for _ in range(3):
            parts += [self.text(self.integer(f"FLOOR({rest})")), "':'"]
            rest = f"(({rest} - FLOOR({rest})) * {2**62}e0)"
        return f"CASE WHEN {value} = 0 OR ABS({value}) {_REGULAR_FLOATS} THEN {self.concat(parts)} END"
