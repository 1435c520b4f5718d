"""The type that a source's column gets in the copy, and whether its values fit. docs/feeds.md has the table."""

import re
from dataclasses import dataclass, replace

from consistencia_assets.compare.values import Day, TimeOfDay
from consistencia_assets.systems.side import OUT_OF_RANGE_TIME, Field, Kind
from consistencia_assets.warehouse.interface import Column, Warehouse

# Any other kind stays as it is read. BigQuery's JSON would round long numbers, and its arrays take no NULL.
_TYPES: dict[Kind, str] = {"date": "DATE", "time": "TIME", "bytes": "BYTES"}
# The digits before and after the point, of the exact types whose names do not say them.
_PLACES = {"INT64": (19, 0), "NUMERIC": (29, 9), "BIGNUMERIC": (38, 38)}


@dataclass(frozen=True)
class CopiedColumn:
    """Each method takes SQL and gives SQL."""

    field: Field
    # In the copy.
    name: str
    # The one that suits the source's type.
    native_type: str
    # The copy's: the native type, a wider number that the column once was, or STRING if the native type did not hold
    # every value when the column was made.
    type: str
    is_new: bool = True
    # Whether the copy still has a narrower type, until the next write.
    is_widened: bool = False

    @classmethod
    def of(cls, field: Field, name: str, warehouse: Warehouse) -> "CopiedColumn":
        native = _TYPES.get(field.kind, field.sql_type)
        if field.kind == "decimal":
            native = "FLOAT64" if field.is_float32 else warehouse.decimal_type(field.precision_and_scale)
        elif native == "TIMESTAMP" and field.lacks_zone:
            native = "DATETIME"
        return cls(field, name, native, native)

    def as_found(self, found: Column | None, warehouse: Warehouse) -> "CopiedColumn":
        """With the type that the copy has or, for a number that has outgrown it, one that holds old and new values."""
        if found is None:
            return self
        stored = found.native_type if found.type == "NUMERIC" else found.type
        has, needs = _places(stored), _places(self.native_type)
        if not (has and needs and self.field.kind == "decimal"):
            return replace(self, type=stored, is_new=False)
        whole, decimals = max(has[0], needs[0]), max(has[1], needs[1])
        wider = stored if (whole, decimals) == has else warehouse.decimal_type((whole + decimals, decimals))
        if (given := _places(wider)) and (given[0] < has[0] or given[1] < has[1]):
            # No type holds both. Every stored value must stay, so the new ones get the digits that are left.
            decimals = max(has[1], sum(given) - whole)
            wider = warehouse.decimal_type((sum(given), decimals))
        return replace(self, type=wider, is_new=False, is_widened=wider != stored)

    @property
    def source_type(self) -> str:
        """As far as the copy can tell: `integer` may become `bigint`."""
        return f"{self.field.kind} {self.native_type}"

    def suits(self, earlier_source_type: str | None) -> bool:
        """Several of the source's types are kept as text, so there only the earlier one shows a change."""
        if self.type == "STRING" and (self.may_be_text or self.native_type == "STRING"):
            return (earlier_source_type or self.source_type).split()[0] == self.field.kind
        is_a_decimal = self.field.kind == "decimal" and bool(_places(self.native_type))
        return self.type == self.native_type or (is_a_decimal and bool(_places(self.type)))

    @property
    def column(self) -> Column:
        return Column(self.name, self.type, f"{self.field.type_name} in the source.")

    @property
    def may_be_text(self) -> bool:
        return self.field.kind in ("decimal", "date", "time")

    def stored(self, read: str, cast: str = "CAST") -> str:
        """From a value as the source gives it."""
        if self.type == self.field.sql_type:
            return read
        if self.type == "BYTES":
            return f"FROM_HEX({read})"
        finite = Day(self.field, self.field).form(self.field, read) if self.type == "DATE" else read
        return f"{cast}({finite} AS {self.type})"

    def read(self, stored: str) -> str:
        """A value of the copy, as the source would give it."""
        return f"TO_HEX({stored})" if self.type == "BYTES" else f"CAST({stored} AS {self.field.sql_type})"

    def misfit(self, read: str) -> str | None:
        """Whether the copy would not give the value back. A cast rounds in silence. None: every value fits."""
        if self.field.kind == "timestamp":
            return f"({read} = TIMESTAMP '{OUT_OF_RANGE_TIME}')"
        if not self.may_be_text or self.type in ("STRING", "FLOAT64"):
            return None
        stored = self.stored(read, "SAFE_CAST")
        back = self.read(stored)
        if self.field.kind != "decimal":
            rule = (Day if self.field.kind == "date" else TimeOfDay)(self.field, self.field)
            return f"({rule.differs(read, back)})"
        is_lost = f"({read} IS NOT NULL AND {stored} IS NULL)"
        # Reading a value back is slow, so it is done only for those that have many decimals.
        safe_decimals = min(9, (_places(self.type) or (0, 0))[1])
        if (digits := self.field.precision_and_scale) and digits[1] <= safe_decimals:
            return is_lost
        too_many = r"\d" * (safe_decimals + 1)
        is_long = rf"REGEXP_CONTAINS({read}, r'[eE]|\.{too_many}')"
        return f"({is_lost} OR IF({is_long}, {_significant(read)} != {_significant(back)}, FALSE))"


def _places(type_name: str) -> tuple[int, int] | None:
    found = re.fullmatch(r"DECIMAL\((\d+),(\d+)\)", type_name)
    return (int(found[1]) - int(found[2]), int(found[2])) if found else _PLACES.get(type_name)


def _significant(number: str) -> str:
    """Its digits, which rounding always changes and another spelling does not."""
    return f"TRIM(REGEXP_REPLACE({number}, r'[eE].*|[+.-]', ''), '0')"
