"""MySQL's types: the kind that each is compared as, and the expression that reads it."""

from dataclasses import dataclass
from typing import Any

from consistencia_assets.systems.side import Field, Kind

# The types of each kind, by their names in information_schema. MariaDB's JSON is a LONGTEXT. A FLOAT has 32 bits, and
# is read in digits, because as a FLOAT64 its 0.1 would be 0.10000000149….
_TYPES: dict[Kind, tuple[str, ...]] = {
    "integer": ("tinyint", "smallint", "mediumint", "int", "bigint", "year", "bit"),
    "float": ("double",),
    "decimal": ("decimal", "float"),
    "timestamp": ("datetime", "timestamp"),
    "date": ("date",),
    "time": ("time",),
    "uuid": ("uuid",),
    "json": ("json",),
    "bytes": ("binary", "varbinary", "tinyblob", "blob", "mediumblob", "longblob", "vector"),
}
_KINDS = {name: kind for kind, names in _TYPES.items() for name in names}
_GEOMETRIES = ("geometry", "point", "linestring", "polygon", "multi", "geomcollection")
# The types by their numbers in the protocol, which is all that describes the result of a query. Any other is a text.
_PROTOCOL_TYPES = {
    **{1: "tinyint", 2: "smallint", 3: "int", 8: "bigint", 9: "mediumint", 13: "year", 16: "bit"},
    **{0: "decimal", 246: "decimal", 4: "float", 5: "double", 245: "json", 254: "char", 255: "geometry"},
    **{7: "timestamp", 10: "date", 11: "time", 12: "datetime"},
}
_BINARY_CHARSET, _UNSIGNED_FLAG, _ZEROFILL_FLAG = 63, 32, 64


def identifier(name: str) -> str:
    """The name between backticks, which quote it in every sql_mode."""
    return "`" + name.replace("`", "``") + "`"


@dataclass(frozen=True)
class MySqlColumn:
    """A column of a table, or of the result of a query."""

    name: str
    # The type without its length, such as bigint, and the type as the table declares it, such as bigint unsigned.
    data_type: str
    declared_type: str
    # For a DECIMAL, its digits in all and after the point. For a BIT, `precision` is its number of bits.
    precision: int = 0
    scale: int = 0
    # The digits of a second that a time keeps.
    fraction: int = 6
    # Both are None for a column that is not text, and for the result of a query.
    charset: str | None = None
    collation: str | None = None
    # The column alone is the primary key.
    is_primary_key: bool = False
    is_auto_increment: bool = False

    @classmethod
    def of_result(cls, described: Any) -> "MySqlColumn":
        """The column that the driver's description of a result's field stands for."""
        data_type = _PROTOCOL_TYPES.get(described.type_code, "text")
        # The number 6 is the type of a bare NULL.
        if data_type in ("text", "char") and described.charsetnr == _BINARY_CHARSET and described.type_code != 6:
            data_type = "blob"
        declared = "tinyint(1)" if data_type == "tinyint" and described.length == 1 else data_type
        declared += " unsigned" if described.flags & _UNSIGNED_FLAG and data_type.endswith("int") else ""
        declared += " zerofill" if described.flags & _ZEROFILL_FLAG and data_type == "decimal" else ""
        bits = described.length if data_type == "bit" else 0
        return cls(described.name, data_type, declared, bits, fraction=min(described.scale, 6))

    @property
    def has_64_unsigned_bits(self) -> bool:
        """Whether it can hold an integer that INT64 cannot."""
        if self.data_type == "bit":
            return self.precision == 64
        return self.data_type == "bigint" and "unsigned" in self.declared_type

    @property
    def kind(self) -> Kind:
        return "decimal" if self.has_64_unsigned_bits else _KINDS.get(self.data_type, "text")


def field_of(column: MySqlColumn) -> Field:
    """The column in the terms that all sides share."""
    is_flag = column.declared_type.startswith("tinyint(1)") or (column.data_type == "bit" and column.precision == 1)
    digits = (column.precision, column.scale) if column.data_type == "decimal" and column.precision else None
    return Field(
        column.name,
        column.kind,
        # The declaration of an ENUM or a SET lists its values. Those may be data, which no message may quote.
        column.data_type if column.data_type in ("enum", "set") else column.declared_type,
        digits=column.fraction if column.kind == "timestamp" else 6,
        is_padded=column.data_type == "char",
        may_be_boolean=is_flag,
        is_unique=column.is_primary_key,
        precision_and_scale=(20, 0) if column.has_64_unsigned_bits else digits,
        is_float32=column.data_type == "float",
        lacks_zone=column.data_type == "datetime",
    )


def value_expression(column: MySqlColumn) -> str:
    """The expression whose text `values.py` parses."""
    name = identifier(column.name)
    if column.data_type in ("float", "double"):
        # The server would print a FLOAT with six digits, and a DOUBLE(10,2) with two decimals. This has every digit.
        return f"{name} + 0e0"
    if column.data_type in ("bit", "year"):
        return f"CAST({name} + 0 AS UNSIGNED)"
    if "zerofill" in column.declared_type and column.kind != "text":
        return f"{name} + 0"
    if column.data_type.startswith(_GEOMETRIES):
        # The same coordinates are another place in another reference system.
        return f"CONCAT(IF(ST_SRID({name}) = 0, '', CONCAT('SRID=', ST_SRID({name}), ';')), ST_AsText({name}))"
    return name
