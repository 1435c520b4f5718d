"""The type that a source's column gets in the copy, and the SQL that converts its values. See docs/reference/feeds.md.

A value has two forms. *As read*, it has the `sql_type` of the source's field, which is text for a decimal, a date, a
time of day or bytes. *As stored*, it has the type of the copy's column.
"""

import re
from dataclasses import dataclass, replace
from typing import NamedTuple, Self

from consistencia_assets.compare.values import Day, TimeOfDay
from consistencia_assets.systems.side import OUT_OF_RANGE_TIME, Field, Kind
from consistencia_assets.warehouse.interface import Column, Warehouse


class _Digits(NamedTuple):
    """How many digits an exact type of number has before its decimal point, and how many after it."""

    before: int
    after: int


# The kinds that are read as text and stored in a type of their own. Decimals are too, but their type depends on their
# size. JSON and arrays stay text, because BigQuery's JSON would round long numbers, and its arrays take no NULL.
_STORED_TYPES: dict[Kind, str] = {"date": "DATE", "time": "TIME", "bytes": "BYTES"}
# The exact types whose names do not give their digits.
_DIGITS = {"INT64": _Digits(19, 0), "NUMERIC": _Digits(29, 9), "BIGNUMERIC": _Digits(38, 38)}


@dataclass(frozen=True)
class CopiedColumn:
    """A column of the source, together with the column of the copy that holds it."""

    field: Field
    # The column's name in the copy.
    name: str
    # The warehouse type that best suits the source's type.
    native_type: str
    # The type that the copy has, or will have after the next write. It is the native type, or a wider type of number
    # that earlier values needed, or STRING if the native type could not hold every value when the column was created.
    type: str
    # Whether the copy still lacks the column.
    is_new: bool = True
    # Whether the copy still has a narrower type than `type`. The next write widens it.
    is_widened: bool = False

    @classmethod
    def of(cls, field: Field, name: str, warehouse: Warehouse) -> Self:
        """The column as a new copy would get it."""
        native_type = _STORED_TYPES.get(field.kind, field.sql_type)
        if field.kind == "decimal" and field.is_float32:
            native_type = "FLOAT64"
        elif field.kind == "decimal":
            native_type = warehouse.decimal_type(field.precision_and_scale)
        elif native_type == "TIMESTAMP" and field.lacks_zone:
            native_type = "DATETIME"
        return cls(field, name, native_type, native_type)

    def adapted_to(self, existing: Column | None, warehouse: Warehouse) -> Self:
        """The column with the type that the copy's existing column has, if there is one.

        A number that has outgrown that type gets a type which holds both the stored values and the new ones.
        """
        if existing is None:
            return self
        # DuckDB reports every DECIMAL as NUMERIC, and only its own name for the type has the digits.
        stored_type = existing.native_type if existing.type == "NUMERIC" else existing.type
        has, needs = _digits_of(stored_type), _digits_of(self.native_type)
        if not (has and needs and self.field.kind == "decimal"):
            return replace(self, type=stored_type, is_new=False)
        # The sum of the digits before and after the point is a decimal's precision.
        both = _Digits(max(has.before, needs.before), max(has.after, needs.after))
        wider_type = stored_type if both == has else warehouse.decimal_type((sum(both), both.after))
        if (offered := _digits_of(wider_type)) and (offered.before < has.before or offered.after < has.after):
            # No type holds both. Every stored value must stay as it is, so the new values get the digits that are left.
            scale = max(has.after, sum(offered) - both.before)
            wider_type = warehouse.decimal_type((sum(offered), scale))
        return replace(self, type=wider_type, is_new=False, is_widened=wider_type != stored_type)

    @property
    def source_type(self) -> str:
        """As much of the source's type as matters to the copy. For example, `integer` and `bigint` are equal here."""
        return f"{self.field.kind} {self.native_type}"

    def has_suitable_type(self, earlier_source_type: str | None) -> bool:
        """Whether the copy's type still suits the source's. The argument is `source_type` as the last load saw it."""
        if self.type == "STRING" and (self.can_fall_back_to_text or self.native_type == "STRING"):
            # Several kinds are stored as text, so here only the earlier type can show that the kind has changed.
            earlier_kind = (earlier_source_type or self.source_type).split()[0]
            return earlier_kind == self.field.kind
        is_exact_decimal = self.field.kind == "decimal" and bool(_digits_of(self.native_type))
        return self.type == self.native_type or (is_exact_decimal and bool(_digits_of(self.type)))

    @property
    def definition(self) -> Column:
        """The column as the copy's table declares it."""
        return Column(self.name, self.type, f"{self.field.type_name} in the source.")

    @property
    def can_fall_back_to_text(self) -> bool:
        """Whether the column is created as STRING if its native type cannot hold one of its values."""
        return self.field.kind in ("decimal", "date", "time")

    def as_stored(self, value: str, cast: str = "CAST") -> str:
        """SQL that converts `value`, an expression as it was read, to the copy's type. `cast` may be SAFE_CAST."""
        if self.type == self.field.sql_type:
            return value
        if self.type == "BYTES":
            return f"FROM_HEX({value})"
        if self.type == "DATE":
            # This turns `-infinity` and `infinity` into the first and the last day that a DATE holds.
            value = Day(self.field, self.field).form(self.field, value)
        return f"{cast}({value} AS {self.type})"

    def as_read(self, value: str) -> str:
        """SQL that converts `value`, an expression in the copy's type, to the form in which the source is read."""
        if self.type == "BYTES":
            return f"TO_HEX({value})"
        return f"CAST({value} AS {self.field.sql_type})"

    def misfit_condition(self, value: str) -> str | None:
        """SQL for whether the copy cannot hold `value`, an expression as it was read. None means that every value fits.

        A cast rounds without an error, so a value fits only if the copy would give the same value back.
        """
        if self.field.kind == "timestamp":
            # The source gives this marker in place of any time outside the years 1 to 9999.
            return f"({value} = TIMESTAMP '{OUT_OF_RANGE_TIME}')"
        if not self.can_fall_back_to_text or self.type in ("STRING", "FLOAT64"):
            return None
        stored = self.as_stored(value, "SAFE_CAST")
        read_back = self.as_read(stored)
        # `Day` and `TimeOfDay` are the engine's rules for when two dates, or two times of day, are equal.
        if self.field.kind == "date":
            return f"({Day(self.field, self.field).differs(value, read_back)})"
        if self.field.kind == "time":
            return f"({TimeOfDay(self.field, self.field).differs(value, read_back)})"

        cast_fails = f"({value} IS NOT NULL AND {stored} IS NULL)"
        # Reading a number back is slow, so it is done only for those with an exponent or with many decimals.
        digits, declared = _digits_of(self.type), self.field.precision_and_scale
        # Many means more than the copy's type keeps, or more than the 9 of BigQuery's NUMERIC.
        safe_decimals = min(9, digits.after) if digits else 0
        if declared and declared[1] <= safe_decimals:
            # The source's declared scale allows no more decimals than the copy keeps, so nothing can be rounded.
            return cast_fails
        too_many_decimals = r"\d" * (safe_decimals + 1)
        may_be_rounded = rf"REGEXP_CONTAINS({value}, r'[eE]|\.{too_many_decimals}')"
        is_rounded = f"{_significant_digits(value)} != {_significant_digits(read_back)}"
        return f"({cast_fails} OR IF({may_be_rounded}, {is_rounded}, FALSE))"


def _digits_of(warehouse_type: str) -> _Digits | None:
    """The digits that the type holds, or None if it is not an exact number."""
    if found := re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", warehouse_type):
        precision, scale = int(found[1]), int(found[2])
        return _Digits(precision - scale, scale)
    return _DIGITS.get(warehouse_type)


def _significant_digits(number: str) -> str:
    """SQL for the significant digits of a number in text. Rounding always changes them, and reformatting never does."""
    return f"TRIM(REGEXP_REPLACE({number}, r'[eE].*|[+.-]', ''), '0')"
