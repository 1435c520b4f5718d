"""Gives types to a source that declares none, such as a CSV, JSON or SQLite, so that its copy has real ones.

A column gets the narrowest kind that holds its values when it is first copied, and keeps that kind. So a later value
that does not fit makes its own row a gap. A column of integers cannot mark such a value, and so becomes one of
decimals. A column of booleans, and a key, cannot either, and the feed then stops.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.errors import System, SystemFault
from consistencia_assets.systems.arrow_types import without_exponents
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.exact_json import plain_texts
from consistencia_assets.systems.files.parsing import PLAIN
from consistencia_assets.systems.side import (
    OUT_OF_RANGE_TIME,
    Field,
    Kind,
    LeftOut,
    Selected,
    Selection,
    StreamedSide,
    time_or_marker,
)
from consistencia_assets.systems.untyped_rows import as_json_strings, with_codes_quoted

_TIMESTAMP = pa.timestamp("us", "UTC")
# A copy's column of these kinds deals with any value: text and JSON hold it, and in the others it is a misfit.
_TAKE_ANY_VALUE: tuple[Kind, ...] = ("text", "json", "decimal", "date", "time", "timestamp")


@dataclass(frozen=True)
class InferredTypes(StreamedSide):
    """A source, with the kind that the feed has chosen for each of its untyped columns."""

    source: StreamedSide
    # For each column as the feed sees it, the column as the source gave it.
    originals: Mapping[Field, Field]

    @classmethod
    def of(
        cls, source: StreamedSide, fields: Sequence[Field], earlier_kinds: Mapping[str, Kind], key: Sequence[str]
    ) -> Self:
        """`earlier_kinds` has the kind of each column that the copy has already, by the source's name for it."""
        in_key = {name.casefold() for name in key}
        typed = (_typed(one, earlier_kinds.get(one.name), is_key=one.name.casefold() in in_key) for one in fields)
        return cls(source, dict(zip(typed, fields, strict=True)))

    @property
    def system(self) -> System:  # type: ignore[override]
        return self.source.system

    @property
    def label(self) -> str:
        return self.source.label

    def fields(self, systems: Systems) -> Sequence[Field]:
        return list(self.originals)

    def for_deletions(self) -> Self:
        return replace(self, source=self.source.for_deletions())

    def left_out(self, systems: Systems) -> LeftOut:
        return self.source.left_out(systems)

    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        pairs = [(one.field, self.originals[one.field]) for one in selection.columns]
        # A source knows how to bring its cells to the standard format of a number, and not of an integer.
        asked = [Selected(original, "decimal" if field.kind == "integer" else field.kind) for field, original in pairs]
        schema = selection.schema.arrow
        for batch in self.source.batches(systems, Selection(tuple(asked), selection.key_size), keys):
            columns = [_converted(values, *pair) for values, pair in zip(batch.columns, pairs, strict=True)]
            try:
                typed = pa.record_batch(columns, names=schema.names).cast(schema)
            except pa.ArrowInvalid:
                message = f"A column of {self.label} gained values of another type during the run. Run it again."
                raise SystemFault(self.system, message, transient=True) from None
            yield typed


def _typed(field: Field, earlier: Kind | None, *, is_key: bool) -> Field:
    """The column with the kind in which it is copied. The feed refuses one that is not `earlier`, or a wider number."""
    if not field.is_untyped:
        return field
    kind = field.inferred_kind or earlier or "text"
    if field.currency_signs and earlier in ("integer", "decimal"):
        kind = "text"
    elif earlier in _TAKE_ANY_VALUE:
        kind = earlier or kind
    elif earlier == "integer" and kind != "integer":
        kind = "decimal"
    # As decimals, the keys 1.1 and 1.10 would be one.
    kind = "text" if is_key and kind in ("decimal", "float") else kind
    return Field(field.name, kind, kind)


def _converted(values: pa.Array, field: Field, original: Field) -> pa.Array:
    """The values of the `original` column, ready for a cast to the `sql_type` of `field`."""
    if not original.is_untyped or (original.kind == field.kind and not original.is_cell):
        return values
    texts = values.cast(pa.string())
    match field.kind:
        case "timestamp":
            return _parse_times(texts)
        case "decimal":
            return without_exponents(texts) if original.kind == "float" else with_codes_quoted(texts)
        case "json" if original.kind == "text":
            return as_json_strings(texts)
        case "text" if original.kind == "json":
            # One object among a column's texts must not put quotes around all the others.
            return plain_texts(texts)
    return texts


def _parse_times(texts: pa.Array) -> pa.Array:
    """The times in UTC. A text that is no time to the microsecond gets the marker that makes its row a gap."""
    # Arrow parses times that all have a zone, or that all lack one.
    for arrow_type in (_TIMESTAMP, pa.timestamp("us")):
        try:
            return texts.cast(arrow_type)
        except pa.ArrowInvalid:
            continue
    is_iso = pc.match_substring_regex(texts, f"^(?:{PLAIN['timestamp']}|{PLAIN['date']})$")
    usable = pc.if_else(pc.and_not(is_iso, pc.match_substring_regex(texts, r"\.\d{7}")), texts, OUT_OF_RANGE_TIME)
    return pa.array([text and time_or_marker(text) for text in usable.to_pylist()], _TIMESTAMP)
