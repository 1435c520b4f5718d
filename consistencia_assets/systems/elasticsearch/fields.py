"""How one field of one index is read and searched, according to that index's mapping.

Doc values are the cheapest to read, so a field uses them wherever they hold what was written. Any other is
read from `_source`.
"""

import json
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.text import escape_controls
from consistencia_assets.core.times import epoch_millis
from consistencia_assets.core.window import Window
from consistencia_assets.systems.elasticsearch import dates
from consistencia_assets.systems.elasticsearch.catalog import Index
from consistencia_assets.systems.elasticsearch.cluster import Json

# Stands for several times in a field that is compared. No log has it.
_SEVERAL_TIMES = datetime(1000, 1, 1, tzinfo=UTC)
_KEYWORDS = ("keyword", "constant_keyword")
DATES = ("date", "date_nanos")
NUMBERS = ("byte", "short", "integer", "long", "unsigned_long", "double", "float", "half_float", "scaled_float")


@dataclass(frozen=True)
class Field:
    """Read as text. Indices that map a field alike have equal fields, and can be searched together."""

    # As asked for, and as the index has it.
    name: str
    path: str
    # None if it is not mapped.
    type: str | None
    in_source: bool
    # The mapping shows that no document has a value.
    is_absent: bool = False
    # The field or subfield whose doc values hold the value as it was written.
    doc_values: str | None = None
    # The field or subfield that a query for a whole value, or a range, can use.
    searched: str | None = None
    # Whether it is compared, so that a document with several of it must not pass for one with none.
    is_value: bool = False

    def ask(self, *, from_source: bool) -> tuple[str, object]:
        """The search parameter that fetches it, and what to list there."""
        if self.doc_values and not (from_source and self.in_source):
            return "docvalue_fields", {"field": self.doc_values}
        return "source", self.path

    def decode(self, texts: pa.Array, index: str) -> pa.Array:
        return texts


@dataclass(frozen=True)
class TimeField(Field):
    """Read as a timestamp, to the millisecond."""

    format: str = ""

    def ask(self, *, from_source: bool) -> tuple[str, object]:
        if self.type in DATES:  # Only the server knows every format.
            return "docvalue_fields" if self.doc_values else "fields", {"field": self.path, "format": "epoch_millis"}
        if self.type == "long" and self.doc_values:  # As text, like all other doc values.
            return "docvalue_fields", {"field": self.path, "format": "0"}
        return super().ask(from_source=from_source)

    def decode(self, texts: pa.Array, index: str) -> pa.Array:
        if self.is_value and pc.any(several := pc.starts_with(texts, "[")).as_py():
            times = self.decode(pc.if_else(several, None, texts), index)
            return pc.if_else(several, pa.scalar(_SEVERAL_TIMES, times.type), times)
        try:
            return dates.from_date_field(texts) if self.type in DATES else dates.from_text(texts)
        except dates.UnreadableDate as value:
            held = foreign(f"'{escape_controls(str(value)[:60])}'", "a text")
            raise SystemFault(
                "elk",
                f"In the index {index}, {self.path} is not mapped as a date, and holds {held},"
                " which is neither ISO 8601 nor an epoch number. Map it as a date with its format, correct"
                " that document, or leave the index out of ELK_INDICES.",
            ) from None

    def within(self, window: Window) -> Json | None:
        """A query for exactly the documents in the window, or None if only the values read can tell."""
        if not self.searched:
            return None

        def bound(moment: datetime, scale: int) -> int:
            return -(-epoch_millis(moment) * scale // 1000)

        # As in `decode`: the field may have taken seconds for milliseconds, or the reverse.
        scales = (1000, 1, 10**6) if self.type == "date" and "epoch_second" in self.format else (1000, 1)
        bounds = [{"gte": bound(window.lower, scale), "lt": bound(window.end, scale)} for scale in scales]
        return any_of(*({"range": {self.searched: {**bound, "format": "epoch_millis"}}} for bound in bounds))


def text_field(index: Index, name: str, longest: int = 256) -> Field:
    """`longest` is the length up to which a value must be found: a keyword leaves out those over `ignore_above`."""
    field, mapping = _locate(index, name)
    forms = {field.path: mapping} | {f"{field.path}.{sub}": form for sub, form in mapping.get("fields", {}).items()}
    keywords = {
        path: form
        for path, form in forms.items()
        if form.get("type") in _KEYWORDS and form.get("ignore_above", longest) >= longest
    }
    # A normalizer may fold letters that differ, as Ñ and N. It folds a query too, so searching is safe.
    exact = [path for path, form in keywords.items() if form.get("doc_values", True) and _is_as_written(form)]
    searched = [path for path in (*exact, *keywords) if keywords[path].get("index", True)]
    field = replace(field, doc_values=next(iter(exact), None), searched=next(iter(searched), None))
    _require_readable(index, field)
    return field


def time_field(index: Index, name: str) -> TimeField:
    located, mapping = _locate(index, name)
    # Doc values of a float have too few digits for a time.
    if located.type in (*DATES, "long"):
        doc_values = located.path if mapping.get("doc_values", True) else None
    else:
        doc_values = text_field(index, name, longest=40).doc_values
    # Text does not sort as its times do, and a number's unit is known only once it is read.
    searched = located.path if located.type in DATES and mapping.get("index", True) else None
    field = TimeField(
        **{**vars(located), "doc_values": doc_values, "searched": searched},
        format=mapping.get("format", ""),
    )
    _require_readable(index, field)
    return field


def value_field(index: Index, name: str) -> Field:
    """Doc values round an amount to its mapping, so only those of a `double` hold it."""
    located, mapping = _locate(index, name)
    if located.type in DATES:
        return time_field(index, name)
    if located.type == "double" and mapping.get("doc_values", True) and "null_value" not in mapping:
        return replace(located, doc_values=located.path)
    return text_field(index, name)


def any_of(*queries: Json) -> Json:
    return {"bool": {"should": list(queries)}}


def only_value(lists: pa.ListArray) -> pa.Array:
    """Of a field's doc values in each document. NULL where there are none, or several."""
    single = pc.equal(pc.list_value_length(lists), 1)
    return lists.values.take(pc.if_else(single, lists.offsets[:-1], None))


def every_value(lists: pa.ListArray) -> pa.Array:
    """Likewise, but several are a text that no single value equals. As NULL, they would equal a NULL."""
    several = pc.greater(pc.list_value_length(lists), 1)
    if not pc.any(several).as_py():
        return only_value(lists)
    return pc.if_else(several, pa.array([_as_one(one or ()) for one in lists.to_pylist()]), only_value(lists))


def source_value(source: Json, path: str) -> str | None:
    """As text. None where there are no values, or several."""
    if type(value := source.get(path)) in (str, float, int):
        return str(value)
    values = {str(value) for value in source_values(source, path)}
    return values.pop() if len(values) == 1 else None


def every_source_value(source: Json, path: str) -> str | None:
    """As `every_value`. An object is JSON too."""
    if type(value := source.get(path)) in (str, float, int):
        return str(value)
    return json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else _as_one(source_values(source, path))


def _as_one(values: Iterable[Any]) -> str | None:
    texts = sorted(set(map(str, values)))
    return json.dumps(texts, ensure_ascii=False) if len(texts) > 1 else next(iter(texts), None)


def source_values(part: Any, path: str) -> Iterator[Any]:
    """A document may spell `a.b` as one name or as two, and may have a list at any level."""
    if isinstance(part, list):
        for item in part:
            yield from source_values(item, path)
    elif isinstance(part, dict):
        for name, inner in part.items():
            if path == name or path.startswith(f"{name}."):
                yield from source_values(inner, path[len(name) + 1 :])
    elif part is not None and not path:
        yield part


def _locate(index: Index, name: str) -> tuple[Field, Json]:
    mapped = dict(mapped_paths(index.mappings))
    paths = [name] if name in mapped else [path for path in mapped if path.lower() == name.lower()]
    if len(paths) > 1:
        raise SystemFault(
            "elk",
            f"In the index {index.name}, {name} could be {' or '.join(paths)}."
            f" Add a field alias named {name} for the right one.",
        )
    path = paths[0] if paths else name
    if mapped.get(path, {}).get("type") == "alias":
        path = mapped[path]["path"]
        if path not in mapped:  # A subfield, whose value `_source` has under its parent.
            path = path.rpartition(".")[0]
    mapping = mapped.get(path, {})
    if "properties" in mapping or mapping.get("type") in ("object", "nested"):
        raise SystemFault(
            "elk",
            f"In the index {index.name}, {path} is an object, where one value is needed."
            f" Map it as a single value, or leave the index out: add -{index.name} to ELK_INDICES.",
        )
    maps_every_field = str(index.mappings.get("dynamic", True)).lower() in ("true", "strict")
    is_absent = not mapping and maps_every_field and index.mappings.get("enabled", True)
    return Field(name, path, mapping.get("type"), is_in_source(index, path), is_absent), mapping


def mapped_paths(mapping: Json, prefix: str = "") -> Iterator[tuple[str, Json]]:
    for name, inner in mapping.get("properties", {}).items():
        yield prefix + name, inner
        yield from mapped_paths(inner, f"{prefix}{name}.")


def _is_as_written(keyword: Json) -> bool:
    return not keyword.keys() & {"normalizer", "null_value"}


def is_in_source(index: Index, path: str) -> bool:
    source = index.mappings.get("_source", {})

    def is_among(patterns: list[str]) -> bool:
        return any(fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}.*") for pattern in patterns)

    kept = is_among(source.get("includes") or ["*"]) and not is_among(source.get("excludes", []))
    return kept and source.get("enabled", True) and source.get("mode") != "disabled"


def _require_readable(index: Index, field: Field) -> None:
    if not (field.doc_values or field.in_source or field.is_absent):
        raise SystemFault(
            "elk",
            f"In the index {index.name}, {field.path} cannot be read as it was written: it is not in _source, and"
            " has no exact doc values. Map it as a date, or as a keyword without a normalizer, and reindex.",
        )
