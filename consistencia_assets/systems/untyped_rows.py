"""Rows in which each value has a type of its own, and no column has: those of JSON and of SQLite.

The rows are stored in *blocks*, each with the kind that its values have in each column. A column's kind is known only
after the last block.
"""

import json
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import chain
from typing import Any, Literal, NamedTuple

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.errors import BAD_VALUE, System, SystemFault
from consistencia_assets.core.foreign import foreign
from consistencia_assets.systems.arrow_types import without_exponents
from consistencia_assets.systems.exact_json import NumberText, json_text, plain_texts
from consistencia_assets.systems.files.formats import MOST_FILE_COLUMNS
from consistencia_assets.systems.files.parsing import CODE, PLAIN
from consistencia_assets.systems.files.patterns import all_match, join_cells, matches
from consistencia_assets.systems.side import Field, Kind, Selected, Selection
from consistencia_assets.systems.spool import Spool

# `mixed` is a block's column that has values of several kinds, such as texts and numbers. It holds each as JSON.
_BlockKind = Kind | Literal["mixed"]
_NUMBERS = {"integer", "decimal", "float"}
_ARROW_TYPES: dict[type, tuple[Kind, pa.DataType]] = {
    str: ("text", pa.string()),
    int: ("integer", pa.int64()),
    float: ("float", pa.float64()),
    bool: ("boolean", pa.bool_()),
}


class _Kinds(NamedTuple):
    """The kind in which one block stores a column, and the narrower one that a feed could give it."""

    stored: _BlockKind
    inferred: Kind


@dataclass(frozen=True)
class StoredBlock:
    """Some rows in a spool."""

    offset: int
    size: int
    # The kinds of each column that the rows name. They are None if the column has only NULLs there.
    kinds: Mapping[str, _Kinds | None]
    # Which of the rows count. None means all.
    mask: pa.Array | None = None


@dataclass(frozen=True)
class UntypedRows:
    """The rows of some blocks. `system` and `label` say whose they are, for errors."""

    system: System
    label: str
    spool: Spool
    blocks: Sequence[StoredBlock] = ()

    def store_objects(self, rows: Sequence[Mapping[str, Any]]) -> StoredBlock:
        """Stores JSON objects as a block. A member that an object lacks is NULL."""
        names = dict.fromkeys(chain.from_iterable(rows))
        self._require_width(names)
        return self.store_columns({name: [row.get(name) for row in rows] for name in names}, len(rows))

    def store_columns(self, columns: Mapping[str, Sequence[Any]], size: int) -> StoredBlock:
        """Stores `size` rows that are given by column. It does not add the block to `blocks`."""
        arrays, kinds = {}, {}
        for name, values in columns.items():
            try:
                arrays[name], kinds[name] = _as_array(values)
            except (UnicodeError, RecursionError):
                raise self._bad_column(name, "has text that is not valid Unicode, or JSON nested too deeply") from None
        return StoredBlock(self.spool.store(arrays), size, kinds)

    @cached_property
    def fields(self) -> list[Field]:
        """The columns, in the order in which they first appear."""
        by_name: dict[str, set[_Kinds]] = {}
        for block in self.blocks:
            for name, kinds in block.kinds.items():
                by_name.setdefault(name, set()).update([kinds] if kinds else [])
        self._require_width(by_name)
        return [
            untyped_field(name, {one.stored for one in kinds}, {one.inferred for one in kinds})
            for name, kinds in by_name.items()
        ]

    def batches(self, selection: Selection) -> Iterator[pa.RecordBatch]:
        """Streams the selected columns. One that the rows do not have is NULL."""
        schema = selection.schema.arrow
        for block in self.blocks:
            arrays = self.spool.load(block.offset)
            columns = [
                self._as_read(arrays[one.field.name], kinds.stored, one.field)
                if (kinds := block.kinds.get(one.field.name))
                else pa.nulls(block.size)
                for one in selection.columns
            ]
            batch = pa.record_batch(columns, names=schema.names).cast(schema)
            yield batch if block.mask is None else batch.filter(block.mask)

    def objects(self) -> Iterator[dict[str, Any]]:
        """Streams the rows as objects, each with its values in the kinds of `fields`."""
        selection = Selection(tuple(Selected(field, field.kind) for field in self.fields), 0)
        for batch in self.batches(selection):
            yield from batch.rename_columns([field.name for field in self.fields]).to_pylist()

    def with_blocks(self, blocks: Sequence[StoredBlock]) -> "UntypedRows":
        return replace(self, blocks=blocks)

    def _as_read(self, values: pa.Array, stored: _BlockKind, field: Field) -> pa.Array:
        """A block's values, ready for a cast to the field's `sql_type`. The field may date from an earlier read."""
        if stored == field.kind:
            return values
        if field.sql_type != "STRING":
            raise self._bad_column(field.name, f"had only {field.kind} values, and now has others")
        if field.kind == "json":
            return as_json_strings(values) if stored in ("text", "bytes") else values
        if stored == "float":
            return without_exponents(values.cast(pa.string()))
        if stored == "mixed":
            values = plain_texts(values)
        return with_codes_quoted(values) if field.kind == "decimal" and stored in ("text", "mixed") else values

    def _require_width(self, names: Collection[str]) -> None:
        if len(names) > MOST_FILE_COLUMNS:
            raise SystemFault(self.system, f"{self.label} has over the limit of {MOST_FILE_COLUMNS:,} columns.")

    def _bad_column(self, name: str, problem: str) -> SystemFault:
        message = f"In {self.label}, {foreign(name, 'a column')} {problem}. Run it again, or correct the value."
        return SystemFault(self.system, message, remedy=BAD_VALUE)


def untyped_field(name: str, stored: Collection[_BlockKind], inferred: Collection[Kind]) -> Field:
    """The column whose blocks have these kinds. Without any, it has no value, and passes for text."""
    kind = "json" if "json" in stored else common_kind_of(stored)
    inferred_kind = "json" if "json" in stored else common_kind_of(inferred) if inferred else None
    is_mixed = kind == "text" and bool(set(stored) - {"text"})
    return Field(name, kind, kind, is_untyped=True, inferred_kind=inferred_kind, is_mixed=is_mixed, may_be_omitted=True)


def common_kind_of(kinds: Collection[_BlockKind]) -> Kind:
    """The narrowest kind that holds values of all these kinds."""
    distinct = set(kinds)
    if len(distinct) == 1 and (only := next(iter(distinct))) != "mixed":
        return only
    if distinct == {"date", "timestamp"}:
        return "timestamp"
    return "decimal" if distinct and distinct <= _NUMBERS else "text"


def as_json_strings(texts: pa.Array) -> pa.Array:
    """Each text between the quotes of JSON."""
    return pa.array(
        [None if text is None else json.dumps(text, ensure_ascii=False) for text in texts.to_pylist()], pa.string()
    )


def with_codes_quoted(texts: pa.Array) -> pa.Array:
    """Puts quotes around a code such as 007 in a column of numbers, so that nothing takes it for the number 7."""
    is_code = pc.match_substring_regex(texts, f"^{CODE}")
    return pc.if_else(is_code, pc.binary_join_element_wise('"', texts, '"', ""), texts) if is_code.true_count else texts


def _as_array(values: Sequence[Any]) -> tuple[pa.Array | None, _Kinds | None]:
    """One column of a block, and its kinds. Both are None if it has only NULLs."""
    types = set(map(type, values)) - {type(None)}
    if not types:
        return None, None
    if len(types) == 1 and (native := _ARROW_TYPES.get(next(iter(types)))):
        try:
            array = pa.array(values, native[1])
            return array, _Kinds(native[0], _kind_of_texts(array) if native[0] == "text" else native[0])
        except OverflowError:
            pass  # An integer needs more than 64 bits, so the column is one of decimals.

    def each(as_text: Any) -> pa.Array:
        return pa.array([None if value is None else as_text(value) for value in values], pa.string())

    if types <= {int, float, NumberText}:
        return without_exponents(each(str)), _Kinds("decimal", "decimal")
    if types == {bytes}:
        return each(bytes.hex), _Kinds("bytes", "bytes")
    if types & {dict, list}:
        return each(json_text), _Kinds("json", "json")
    return each(lambda value: json_text(f"\\x{value.hex()}" if type(value) is bytes else value)), _Kinds(
        "mixed", "text"
    )


def _kind_of_texts(texts: pa.Array) -> Kind:
    """`date` or `timestamp` if every text is one in ISO's format, with at most the six digits that a copy keeps."""
    # The first text rules both out for most columns, at no cost.
    if texts.drop_null()[0].as_py()[4:5] != "-":
        return "text"
    joined = join_cells(texts)
    if all_match(joined, PLAIN["date"]):
        return "date"
    are_times = all_match(joined, f"{PLAIN['timestamp']}|{PLAIN['date']}") and not matches(joined, r"\.\d{7}")
    return "timestamp" if are_times else "text"
