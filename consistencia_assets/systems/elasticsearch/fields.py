"""How to read and search one field of one index, according to the mapping of that index.

*Doc values* are the server's own copy of each field, stored by column. They are the cheapest to read, so a field uses
them wherever they hold exactly what was written. Any other field is read from `_source`, the stored JSON of the
document. The invoice layers read in this way. `columns.py` does the same job for an index that is a `Side`.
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
from consistencia_assets.systems.elasticsearch.queries import any_of

# If a document has more than one timestamp in a compared field, the field is read as this marker, which no real time
# equals.
_SEVERAL_TIMES = datetime(1000, 1, 1, tzinfo=UTC)
_KEYWORDS = ("keyword", "constant_keyword")
DATES = ("date", "date_nanos")
NUMBERS = ("byte", "short", "integer", "long", "unsigned_long", "double", "float", "half_float", "scaled_float")


@dataclass(frozen=True)
class Field:
    """A field that is read as text. It is not the `Field` of `systems/side.py`.

    Indices that map a field in the same way have equal Fields, and can be searched in one request.
    """

    # `name` is what the caller asked for. `path` is where the index has it, perhaps in another case or behind an alias.
    name: str
    path: str
    # The type in the mapping, or None if the field is not mapped.
    type: str | None
    # Whether the index keeps the field in `_source`.
    in_source: bool
    # The mapping shows that no document has a value.
    is_absent: bool = False
    # The field or subfield whose doc values hold the value as it was written.
    doc_values: str | None = None
    # The field or subfield that a query for an exact value or a range can use. None means that there is none.
    searched: str | None = None
    # The field is a compared value and not a key, so a document with several values must not be read as having none.
    is_value: bool = False

    def fetch_parameter(self, *, from_source: bool) -> tuple[str, object]:
        """The name of the search parameter that fetches the field, and the entry to list in that parameter.

        With `from_source`, it prefers `_source` to doc values.
        """
        if self.doc_values and not (from_source and self.in_source):
            return "docvalue_fields", {"field": self.doc_values}
        return "source", self.path

    def decode(self, texts: pa.Array, index: str) -> pa.Array:
        """Converts the fetched texts to the field's own type. `index` names the index in an error."""
        return texts


@dataclass(frozen=True)
class TimeField(Field):
    """A field that is read as a timestamp, to the millisecond."""

    # The `format` in the mapping, if it has one.
    format: str = ""

    def fetch_parameter(self, *, from_source: bool) -> tuple[str, object]:
        """As for any field, but a date is asked for as milliseconds since 1970."""
        if self.type in DATES:  # Only the server knows every date format, so it converts the value.
            return "docvalue_fields" if self.doc_values else "fields", {"field": self.path, "format": "epoch_millis"}
        if self.type == "long" and self.doc_values:  # The format makes it text, like all other doc values.
            return "docvalue_fields", {"field": self.path, "format": "0"}
        return super().fetch_parameter(from_source=from_source)

    def decode(self, texts: pa.Array, index: str) -> pa.Array:
        """Parses the fetched texts into timestamps. It raises if one is not a time, and names `index` in the error."""
        # `every_value` and `every_source_value` give several values as one JSON list.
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
        """A query for exactly the documents in the window, or None if the server cannot filter by this field."""
        if not self.searched:
            return None

        def bound(moment: datetime, scale: int) -> int:
            """The moment in units of which `scale` make a second, rounded up."""
            return -(-epoch_millis(moment) * scale // 1000)

        # A writer may have given the field seconds where it expects milliseconds, or the reverse. `decode` reads such
        # values correctly, so the query must find them too. The scale 1000 finds the correct values, 1 finds seconds
        # that were taken for milliseconds, and 10**6 finds milliseconds that were taken for seconds.
        scales = (1000, 1, 10**6) if self.type == "date" and "epoch_second" in self.format else (1000, 1)
        bounds = [{"gte": bound(window.lower, scale), "lt": bound(window.end, scale)} for scale in scales]
        return any_of(*({"range": {self.searched: {**bound, "format": "epoch_millis"}}} for bound in bounds))


def text_field(index: Index, name: str, longest: int = 256) -> Field:
    """Works out how to read and search the field `name` as text. It raises if the field cannot be read exactly.

    `longest` is the length up to which a value must be found. A keyword leaves out values longer than `ignore_above`.
    """
    field, mapping = _locate(index, name)
    # The field and its subfields, such as `name.keyword`, each index the same value in another form.
    forms = {field.path: mapping} | {f"{field.path}.{sub}": form for sub, form in mapping.get("fields", {}).items()}
    keywords = {
        path: form
        for path, form in forms.items()
        if form.get("type") in _KEYWORDS and form.get("ignore_above", longest) >= longest
    }
    # A normalizer may make different letters equal, such as Ñ and N, so its doc values are not exact. It does the same
    # to a query, so a search still finds every document.
    exact = [path for path, form in keywords.items() if form.get("doc_values", True) and _is_as_written(form)]
    searched = [path for path in (*exact, *keywords) if keywords[path].get("index", True)]
    field = replace(field, doc_values=next(iter(exact), None), searched=next(iter(searched), None))
    _require_readable(index, field)
    return field


def time_field(index: Index, name: str) -> TimeField:
    """Works out how to read and search the field `name` as a time. It raises if the field cannot be read exactly."""
    located, mapping = _locate(index, name)
    # Doc values of a float have too few digits for a time.
    if located.type in (*DATES, "long"):
        doc_values = located.path if mapping.get("doc_values", True) else None
    else:
        # A time as text is under 40 characters long.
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
    """Works out how to read the field `name` as a compared value: a time, a number or a text.

    Doc values round a number to its mapped type, so only those of a `double` are used.
    """
    located, mapping = _locate(index, name)
    if located.type in DATES:
        return time_field(index, name)
    if located.type == "double" and mapping.get("doc_values", True) and "null_value" not in mapping:
        return replace(located, doc_values=located.path)
    return text_field(index, name)


def only_value(lists: pa.ListArray) -> pa.Array:
    """Each document's single value, given a list of doc values for each. It is NULL where there are none or several."""
    single = pc.equal(pc.list_value_length(lists), 1)
    if single.true_count == len(lists):
        return lists.flatten()
    return lists.values.take(pc.if_else(single, lists.offsets[:-1], None))


def every_value(lists: pa.ListArray) -> pa.Array:
    """Each document's doc values as one text: NULL for none, the value for one, and a JSON list for several.

    `only_value` gives NULL for several, which in a compared column would match a NULL on the other side.
    """
    several = pc.greater(pc.list_value_length(lists), 1)
    if not pc.any(several).as_py():
        return only_value(lists)
    return pc.if_else(several, pa.array([_as_one_text(item or ()) for item in lists.to_pylist()]), only_value(lists))


def source_value(source: Json, path: str) -> str | None:
    """The single value at the path in a `_source`, as text. It is None where there are none or several."""
    if type(value := source.get(path)) in (str, float, int):
        return str(value)
    values = {str(value) for value in source_values(source, path)}
    return values.pop() if len(values) == 1 else None


def every_source_value(source: Json, path: str) -> str | None:
    """What a `_source` has at the path, as text: None, the single value, or JSON for several values or an object."""
    if type(value := source.get(path)) in (str, float, int):
        return str(value)
    return (
        json.dumps(value, ensure_ascii=False) if isinstance(value, dict) else _as_one_text(source_values(source, path))
    )


def _as_one_text(values: Iterable[Any]) -> str | None:
    """None for no value, the value itself for one, and a sorted JSON list for several different values."""
    texts = sorted(set(map(str, values)))
    return json.dumps(texts, ensure_ascii=False) if len(texts) > 1 else next(iter(texts), None)


def source_values(part: Any, path: str) -> Iterator[Any]:
    """Every value at the path. A document may write `a.b` as one name or as two, and may have a list at any level."""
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
    """Finds the field in the mapping, in any letter case and through a field alias.

    It returns a Field that does not yet say how to fetch or search it, and the field's own mapping, which may be empty.
    """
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
        if path not in mapped:  # The alias points to a subfield, whose value `_source` has under the parent.
            path = path.rpartition(".")[0]
    mapping = mapped.get(path, {})
    if "properties" in mapping or mapping.get("type") in ("object", "nested"):
        raise SystemFault(
            "elk",
            f"In the index {index.name}, {path} is an object, where one value is needed."
            f" Map it as a single value, or leave the index out: add -{index.name} to ELK_INDICES.",
        )
    # With `dynamic` true or strict, an index maps or refuses each new field. An unmapped field is then in no document.
    maps_every_field = str(index.mappings.get("dynamic", True)).lower() in ("true", "strict")
    is_absent = not mapping and maps_every_field and index.mappings.get("enabled", True)
    return Field(name, path, mapping.get("type"), is_in_source(index, path), is_absent), mapping


def mapped_paths(mapping: Json, prefix: str = "") -> Iterator[tuple[str, Json]]:
    """The dotted path and the mapping of each field, at every depth."""
    for name, inner in mapping.get("properties", {}).items():
        yield prefix + name, inner
        yield from mapped_paths(inner, f"{prefix}{name}.")


def _is_as_written(keyword: Json) -> bool:
    """Whether the doc values of a keyword with this mapping hold what the document has."""
    return not keyword.keys() & {"normalizer", "null_value"}


def is_in_source(index: Index, path: str) -> bool:
    """Whether the index keeps this field in `_source`. A mapping can exclude fields, or turn `_source` off."""
    source = index.mappings.get("_source", {})

    def is_among(patterns: list[str]) -> bool:
        return any(fnmatchcase(path, pattern) or fnmatchcase(path, f"{pattern}.*") for pattern in patterns)

    kept = is_among(source.get("includes") or ["*"]) and not is_among(source.get("excludes", []))
    return kept and source.get("enabled", True) and source.get("mode") != "disabled"


def _require_readable(index: Index, field: Field) -> None:
    """Raises if the field has values, but neither `_source` nor doc values hold them as they were written."""
    if not (field.doc_values or field.in_source or field.is_absent):
        raise SystemFault(
            "elk",
            f"In the index {index.name}, {field.path} cannot be read as it was written: it is not in _source, and"
            " has no exact doc values. Map it as a date, or as a keyword without a normalizer, and reindex.",
        )
