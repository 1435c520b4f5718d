"""Presents the fields of an index as the columns of a side: the kind of each, and its value in a document.

An index has a value in two places: `_source` is the document's JSON as it was sent, and *doc values* are what the
server made of each field. A value is taken from `_source`, because doc values round a `float`, normalize a keyword and
sort a list. Only a date is taken as the server has parsed it, because only the server knows every date format.
"""

import json
import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from typing import Any

from consistencia_assets.core.times import EPOCH
from consistencia_assets.systems.elasticsearch.catalog import Index
from consistencia_assets.systems.elasticsearch.cluster import Json
from consistencia_assets.systems.elasticsearch.digits import Digits
from consistencia_assets.systems.elasticsearch.fields import DATES, NUMBERS, is_in_source, mapped_paths
from consistencia_assets.systems.side import Field, Kind

INTEGER_BITS = {"byte": 8, "short": 16, "integer": 32, "long": 64}
# The kind of each mapped type. Any other type is text. Even a `long` is a decimal, because the server accepts 5.7 and
# "5" for it, and `_source` keeps what was sent.
_KINDS: dict[str, Kind] = {
    **dict.fromkeys(NUMBERS, "decimal"),
    **dict.fromkeys(("object", "nested", "flattened", "flat_object", "dense_vector", "knn_vector"), "json"),
    **dict.fromkeys(DATES, "timestamp"),
    "boolean": "boolean",
}
# The types whose doc values hold what was written, unless the mapping has one of the `_ALTERING` options.
_EXACT_IN_DOC_VALUES = (*INTEGER_BITS, *DATES, "double", "boolean", "keyword", "constant_keyword")
_ALTERING = {"normalizer", "null_value", "ignore_above", "ignore_malformed"}
# The date formats that keep only the day, and those that keep no fraction of a second. The last alternative of each is
# for a Java pattern such as yyyy-MM-dd, in which ss is the second, and S or n its fraction.
_DAY_FORMAT = r"(strict_)?(date|basic_date|year_month_day)|[yuMd/.-]+"
_SECOND_FORMAT = r"epoch_second|\w+_no_millis|\w+_minute_second|[^S]*ss[^Sn]*"
# The texts that the server accepts for a boolean.
_BOOLEANS = {"true": True, "false": False, "": False}
# Some 285,000 years from 1970, which a TIMESTAMP of DuckDB still holds.
_MOST_MICROS = 9 * 10**18
# The first and the last instant of the years 1 to 9999, in microseconds since 1970.
_FIRST = (datetime(1, 1, 1, tzinfo=UTC) - EPOCH) // timedelta(microseconds=1)
_LAST = (datetime(9999, 12, 31, 23, 59, 59, 999_999, tzinfo=UTC) - EPOCH) // timedelta(microseconds=1)


class Misfit(ValueError):
    """A document's value is not of its column's kind."""


@dataclass(frozen=True)
class Column:
    """A field of the side, as one particular index has it."""

    field: Field
    # Where the value is in a document. For a field alias, this is the path of its target.
    path: str
    # The field's own mapping. It is empty if the field is not mapped.
    mapping: Json
    # Whether the index keeps the field in `_source`. If not, it is read from doc values.
    in_source: bool = True
    # Whether a plain query for its value finds the document.
    is_searchable: bool = False

    def fetch_parameter(self, field: Field) -> tuple[str, Json] | None:
        """The search parameter, and its entry, that fetch a value which `_source` cannot give. None if `_source` can.

        `field` is the side's field, which stands for this column in all of the side's indices.
        """
        if field.kind in ("timestamp", "date") and self.mapping:
            parameter = "docvalue_fields" if self.mapping.get("doc_values", True) else "fields"
            return parameter, {"field": self.path, "format": "epoch_millis"}
        return None if self.in_source else ("docvalue_fields", {"field": self.path})

    def value(self, field: Field, hit: Json) -> object:
        """The column's value in one hit, in the `sql_type` of `field`. A value of another kind raises Misfit.

        `field` is the side's field. Its kind may be wider than `self.field`'s, if other indices map the field
        differently.
        """
        if self.path == "_id":
            return hit["_id"]
        # These are the values that `fetch_parameter` asked for, if it asked for any.
        indexed = hit.get("fields", {}).get(self.path, ())
        if self.in_source:
            value = value_at(hit.get("_source"), self.path)
        else:
            value = indexed[0] if len(indexed) == 1 else indexed or None
        if value is None:
            return None
        if field.kind == "json":
            return _as_json(value)
        if field.kind in ("timestamp", "date"):
            # The document has a value, but the server has made no date of it, or several.
            if len(indexed) != 1:
                raise Misfit
            # The server gives milliseconds, which `scaleb` turns into nanoseconds.
            return _time_value(field, int(Decimal(indexed[0]).scaleb(6)))
        text = str(value) if isinstance(value, str) else _as_json(value)
        if field.kind != "boolean":
            return text
        if text not in _BOOLEANS:
            raise Misfit
        return _BOOLEANS[text]


def columns_of(index: Index, sample: Sequence[Json]) -> Iterator[Column]:
    """The columns of an index, from its mapping and the `_source` of some of its documents.

    The sample is needed because a mapping neither says which fields hold lists, nor lists the fields that it leaves
    out.
    """
    yield Column(Field("_id", "text", "_id", only_if_named=True), "_id", {}, is_searchable=True)
    mapped = dict(mapped_paths(index.mappings))
    nested = tuple(f"{path}." for path, mapping in mapped.items() if mapping.get("type") == "nested")
    unmapped = (path for source in sample for path in _paths_in(source) if path not in mapped)
    for name in dict.fromkeys((*mapped, *unmapped)):
        is_alias = mapped.get(name, {}).get("type") == "alias"
        path = mapped[name]["path"] if is_alias else name
        mapping = mapped.get(path, {})
        field = _mapped_field(name, mapping)
        # A constant keyword has its value in the mapping, so a document need not state it.
        in_source = is_in_source(index, path) and field.type_name != "constant_keyword"
        seen = [value for source in sample if (value := value_at(source, path)) is not None]
        # A field outside `_source` can be read only from doc values that are exact, and never inside a nested field.
        if not (in_source or (_has_exact_doc_values(mapping) and not path.startswith(nested))):
            field = Field(name, "unreadable", f"{field.type_name} outside _source")
        elif seen and all(isinstance(value, list | dict) for value in seen):
            field = Field(name, "json", field.type_name if field.kind == "json" else f"a list of {field.type_name}")
        elif path.startswith(nested) and field.kind in ("timestamp", "date"):
            # A search gives no doc values of a nested field, so its date is read as the text in `_source`.
            field = Field(name, "text", field.type_name)
        # A field such as `address.city` is already compared as a part of the column `address`.
        is_part = "." in name and name not in index.mappings.get("properties", {})
        is_searchable = bool(mapping) and mapping.get("index", True) and not path.startswith(nested)
        yield Column(replace(field, only_if_named=is_alias or is_part), path, mapping, in_source, is_searchable)


def common_field(fields: Sequence[Field]) -> Field:
    """The one field that represents the same column of several indices.

    If they map it as different kinds, it becomes text, which can be compared with anything.
    """
    kinds = {field.kind for field in fields}
    kind: Kind = fields[0].kind
    if len(kinds) > 1:
        kind = "unreadable" if "unreadable" in kinds else "text"
    type_name = " or ".join(sorted({field.type_name for field in fields}))
    digits = min(field.digits for field in fields) if kind == "timestamp" else 6
    return Field(fields[0].name, kind, type_name, digits, only_if_named=all(field.only_if_named for field in fields))


def value_at(part: Any, path: str) -> Any:
    """The value at a dotted path in a `_source` or a part of one, or None if there is none.

    A document may write `a.b` as one name or as two, and may have a list at any level.
    """
    if isinstance(part, list):
        return [value for item in part if (value := value_at(item, path)) is not None]
    if not isinstance(part, dict):
        return None
    if "." not in "".join(part):  # No name here has a dot, which is the usual case and the fast one.
        name, _, rest = path.partition(".")
        return value_at(part.get(name), rest) if rest else part.get(name)
    own = part.get(path)
    inside = {name[len(path) + 1 :]: inner for name, inner in part.items() if name.startswith(f"{path}.")}
    if inside and isinstance(own, dict | None):
        return {**(own or {}), **inside}
    deeper = (value_at(inner, path[len(name) + 1 :]) for name, inner in part.items() if path.startswith(f"{name}."))
    return next((value for value in (own, *deeper) if value is not None), None)


def _mapped_field(name: str, mapping: Json) -> Field:
    """The side's field for a mapping. A date's format decides whether it is a day, and how many digits it keeps."""
    type_name = mapping.get("type", "object") if mapping else "unmapped"
    kind = _KINDS.get(type_name, "text")
    if kind != "timestamp":
        return Field(name, kind, type_name)
    formats = mapping.get("format", "").split("||")
    if all(re.fullmatch(_DAY_FORMAT, date_format) for date_format in formats):
        return Field(name, "date", type_name)
    if all(re.fullmatch(f"{_SECOND_FORMAT}|{_DAY_FORMAT}", date_format) for date_format in formats):
        return Field(name, kind, type_name, digits=0)
    return Field(name, kind, type_name, digits=3 if type_name == "date" else 9)


def _has_exact_doc_values(mapping: Json) -> bool:
    is_exact = mapping.get("type") in _EXACT_IN_DOC_VALUES and not mapping.keys() & _ALTERING
    return is_exact and mapping.get("doc_values", True)


def _paths_in(part: Json, prefix: str = "") -> Iterator[str]:
    """The dotted path of each field in a document. A name such as `a.b` also gives its first part, `a`."""
    for name, inner in part.items():
        yield prefix + name.partition(".")[0]
        yield prefix + name
        if isinstance(inner, dict):
            yield from _paths_in(inner, f"{prefix}{name}.")


def _time_value(field: Field, nanos: int) -> int | str:
    """Converts nanoseconds since 1970 to what the field is read as: microseconds for a TIMESTAMP, or else ISO text."""
    micros, is_timestamp = nanos // 1000, field.sql_type == "TIMESTAMP"
    if not (abs(micros) < _MOST_MICROS if is_timestamp else _FIRST <= micros <= _LAST):
        raise Misfit
    if is_timestamp:
        return int(micros - micros % 10 ** (6 - field.digits))
    day, _, time = (EPOCH + timedelta(microseconds=micros)).isoformat().partition("T")
    if field.kind == "date":
        return day
    fraction = f".{nanos % 10**9:09}".rstrip("0").rstrip(".")
    return f"{day} {time[:8]}{fraction}"


def _as_json(value: Any) -> str:
    """Compact JSON in which each number has the digits that the document has.

    `Digits` is a JSON number with a fraction or an exponent, which was kept as text so that no float rounds it.
    """
    if isinstance(value, list):
        return f"[{','.join(map(_as_json, value))}]"
    if isinstance(value, dict):
        return f"{{{','.join(f'{_as_json(name)}:{_as_json(inner)}' for name, inner in value.items())}}}"
    return str(value) if type(value) in (int, Digits) else json.dumps(value, ensure_ascii=False)
