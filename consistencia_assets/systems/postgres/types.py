"""PostgreSQL's types: the kind that each is compared as, and the expression that reads it."""

import re
from dataclasses import dataclass, replace

from consistencia_assets.systems.side import OUT_OF_RANGE_TIME, Field, Kind
from consistencia_assets.systems.sql.names import identifier

# The types of each kind, by their names in pg_type, where `bpchar` is CHAR(n). A `real` (float4) is read in digits, as
# a decimal, because as a FLOAT64 its 0.1 would be 0.10000000149….
_TYPES: dict[Kind, tuple[str, ...]] = {
    "text": ("text", "varchar", "bpchar", "name", "char", "citext", "anyenum"),
    "integer": ("int2", "int4", "int8"),
    "float": ("float8",),
    "decimal": ("numeric", "float4", "money"),
    "boolean": ("bool",),
    "timestamp": ("timestamp", "timestamptz"),
    "date": ("date",),
    "time": ("time",),
    "interval": ("interval",),
    "uuid": ("uuid",),
    "json": ("json", "jsonb", "anyarray"),
    "bytes": ("bytea",),
}
_KINDS = {name: kind for kind, names in _TYPES.items() for name in names}

# In the expressions below, {0} is the column.
_FIRST, _LAST = "'0001-01-01 00:00:00+00'", "'9999-12-31 23:59:59.999999+00'"
# Arrow has no infinity, so an infinite timestamp is read as the first or the last instant of the years 1 to 9999.
_FINITE = (
    f"CASE WHEN isfinite({{0}}) THEN {{0}} WHEN {{0}} < {_FIRST} THEN {_FIRST} WHEN {{0}} > {_LAST} THEN {_LAST} END"
)
# A feed reads infinity in the same way. A copy cannot hold a finite timestamp outside those years, so a feed reads one
# as OUT_OF_RANGE_TIME, a marker. The feed never stores the marker, so the row keeps showing as a difference.
_FINITE_AND_IN_RANGE = (
    f"CASE WHEN {{0}} BETWEEN {_FIRST} AND {_LAST} THEN {{0}} WHEN isfinite({{0}}) THEN '{OUT_OF_RANGE_TIME}'"
    f" ELSE {_FINITE} END"
)
# Any other type is cast to text, which also drops the padding of a CHAR(n).
_EXPRESSIONS = {
    **dict.fromkeys(_TYPES["integer"], "{0}::int8"),
    **dict.fromkeys(_TYPES["timestamp"], _FINITE),
    "float8": "{0}::float8",
    "bool": "{0}::bool",
    "money": "{0}::numeric::text",
    "anyarray": "to_json({0})::text",
    "bytea": "encode({0}, 'hex')",
}


@dataclass(frozen=True)
class Attribute:
    """A column as PostgreSQL's catalog describes it. It is one row of attributes.sql."""

    name: str
    # The type as the table declares it, which may be a domain.
    declared_type: str
    # The type beneath any domain, by its name in pg_type. Every enum is `anyenum`, and every array is `anyarray`. It is
    # empty for a range or a composite type.
    base_type: str
    # The base type as a cast writes it, without a length, such as numeric.
    base_sql: str
    # The base type with its length, such as numeric(12,2).
    sized_type: str
    # PostgreSQL's type modifier, or -1. For a timestamp, it is the number of digits of a second.
    modifier: int
    # The column alone is the primary key, and no other table inherits from its table.
    is_primary_key: bool
    # The values of an enum. It is empty for any other type.
    labels: list[str]
    # The database's encoding is UTF-8, so a query can have any character in it.
    is_unicode: bool
    # The server's major version, such as 18.
    server_version: int

    @property
    def kind(self) -> Kind:
        return _KINDS.get(self.base_type, "other")


def compared_field(column: Attribute) -> Field:
    """The column as a comparison reads it."""
    digits = re.fullmatch(r"numeric\((\d+),(\d+)\)", column.sized_type)
    return Field(
        column.name,
        column.kind,
        column.declared_type,
        digits=column.modifier if column.kind == "timestamp" and column.modifier >= 0 else 6,
        is_padded=column.base_type == "bpchar",
        is_unique=column.is_primary_key,
        base_type=column.sized_type,
        precision_and_scale=(int(digits[1]), int(digits[2])) if digits else None,
        is_float32=column.base_type == "float4",
        lacks_zone=column.base_type == "timestamp",
    )


def copied_field(column: Attribute) -> Field:
    """The column as a feed reads it. A type that no warehouse has, such as a range, is copied as PostgreSQL's text."""
    field = compared_field(column)
    return replace(field, kind="text") if field.kind in ("interval", "other") else field


def value_expression(column: Attribute, *, is_copied: bool) -> str:
    """The expression that reads the column as its field's `sql_type`. `is_copied` says that a feed is reading it."""
    expression = _EXPRESSIONS.get(column.base_type, "{0}::text")
    if is_copied and column.kind == "timestamp":
        expression = _FINITE_AND_IN_RANGE
    return expression.format(identifier(column.name))
