"""The documents of some Elasticsearch indices, as one side of a comparison.

A `selection` says which columns to read, with those of the key first, and they arrive as c0, c1 and so on. The side
reads through `keeping_digits`, a client whose replies keep each float as its text, so that no number is rounded.
"""

import dataclasses
import re
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, replace
from decimal import Decimal
from typing import Any

import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.core.errors import Refused, SystemFault
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.text import escape_controls
from consistencia_assets.core.times import epoch_millis
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.elasticsearch import paging
from consistencia_assets.systems.elasticsearch.catalog import Catalog, Index, read_catalog
from consistencia_assets.systems.elasticsearch.cluster import Cluster, Json
from consistencia_assets.systems.elasticsearch.columns import INTEGER_BITS, Column, Misfit, columns_of, common_field
from consistencia_assets.systems.elasticsearch.fields import DATES, text_field
from consistencia_assets.systems.elasticsearch.queries import all_of, none_of, search_in
from consistencia_assets.systems.side import Field, LeftOut, Selection, StreamedSide
from consistencia_assets.warehouse.sql import Fragment, Relation, sql
from consistencia_assets.warehouse.work import WorkArea

# Pages are small, because each document comes with all of its `_source`, which may be large.
_PAGE_SIZE = 2_000
# How many documents of each index are read to find the fields that its mapping does not describe.
_SAMPLE_SIZE = 200
# The most field names that a read remembers.
_MOST_NAMES = 100_000
# Where the user has named the indices, for errors.
_SETTING = "the side's `index`"


@dataclass
class _FieldNames:
    """The field names that a side has come across, from which `left_out` tells which fields were not compared."""

    # The names that `fields` last listed, from the mappings and a sample of documents.
    listed: frozenset[str] = frozenset()
    # The top-level names in any document of the latest read that was not a lookup.
    seen: frozenset[str] = frozenset()


@dataclass(frozen=True)
class IndexSide(StreamedSide):
    """Some indices at ELK_HOST. Each document is a row, and each field is a column."""

    # Names, aliases or patterns, as a list or with commas between.
    index: str | Sequence[str]
    # A query string, or a query of the DSL.
    where: str | Mapping[str, Any] | None = None
    _names: _FieldNames = dataclasses.field(default_factory=_FieldNames, init=False, repr=False, compare=False)

    system = "elk"
    icon = "elasticsearch"
    label_separator = "/"  # A dot or a colon is part of an index's name.

    @property
    def label(self) -> str:
        return ",".join(self._patterns)

    def fields(self, systems: Systems) -> Sequence[Field]:
        """A column for each field that the mapping of some index, or a sample of its documents, has."""
        by_name, cluster = defaultdict(list), systems.elk.keeping_digits
        for _, columns in self._indices_with_columns(cluster, self._read_catalog(cluster)):
            for name, column in columns.items():
                by_name[name].append(column.field)
        self._names.listed = frozenset(by_name)
        return list(map(common_field, by_name.values()))

    def left_out(self, systems: Systems) -> LeftOut:
        """The fields that documents had and `fields` did not list. A name `a.b` counts as a part of the column `a`."""
        unlisted = {name.partition(".")[0] for name in self._names.seen - self._names.listed}
        return LeftOut(columns=tuple(sorted(unlisted - self._names.listed)))

    def look_up(
        self,
        systems: Systems,
        work: WorkArea,
        name: str,
        selection: Selection,
        keys: pa.Table | None,
        first_read: Relation | None,
    ) -> Relation:
        """Searches for the keys, or reads every document if a search could miss one.

        A uuid is searched for in lower case and in upper case, so one in mixed case is found only by reading
        everything. `first_read` has the rows of the first pass, and shows whether the index has such a uuid. Without
        it, one is assumed to be there.
        """
        uuids = [f"c{n}" for n, one in enumerate(selection.columns[: selection.key_size]) if one.compared_as == "uuid"]
        if keys is not None and uuids and (first_read is None or _has_mixed_case(work, first_read, uuids)):
            keys = None
        return super().look_up(systems, work, name, selection, keys, first_read)

    def batches(self, systems: Systems, selection: Selection, keys: pa.Table | None = None) -> Iterator[pa.RecordBatch]:
        """Streams the documents of each index as they were at one moment.

        With `keys`, an index is only searched for those, provided that a search cannot miss one of their documents.
        """
        cluster, to_read_in_full = systems.elk.keeping_digits, []
        catalog = self._read_catalog(cluster)
        seen: set[str] = set()
        for index, columns in self._indices_with_columns(cluster, catalog):
            # A field that this index does not map, and that its sample lacks, may still be in its other documents.
            fields = (column.field for column in selection.columns)
            reader = _IndexReader(
                index, [columns.get(field.name, Column(field, field.name, {})) for field in fields], selection, seen
            )
            if keys is not None and (search := reader.search_for(keys)):
                yield from reader.find(cluster, search, self._filters)
            else:
                to_read_in_full.append(reader.select(*self._filters, *reader.in_window()))
        with closing(paging.read_all(cluster, to_read_in_full)) as pages:
            yield from (batch for _, batch in pages)
        catalog.require_unchanged(cluster)
        if keys is None:
            self._names.seen = frozenset(seen)

    @property
    def _patterns(self) -> list[str]:
        return re.findall(r"[^,\s]+", self.index if isinstance(self.index, str) else ",".join(self.index))

    @property
    def _filters(self) -> list[Json]:
        """The user's `where` in the query DSL, as a list of no query or one."""
        if not self.where:
            return []
        if isinstance(self.where, str):
            return [{"query_string": {"query": self.where}}]
        # The user may have copied the body of a search, with the query under the key `query`.
        return [dict(self.where["query"] if self.where.keys() == {"query"} else self.where)]

    def _read_catalog(self, cluster: Cluster) -> Catalog:
        """The indices that the side's patterns match now. It raises if there are none."""
        if all(pattern.startswith("-") for pattern in self._patterns):
            raise Refused(f"An index needs a name or a pattern. Check {_SETTING}.")
        if not (catalog := read_catalog(cluster, self._patterns, _SETTING)).indices:
            raise SystemFault("elk", f"No index matches {self.label}. Check {_SETTING}.")
        return catalog

    def _indices_with_columns(self, cluster: Cluster, catalog: Catalog) -> list[tuple[Index, dict[str, Column]]]:
        """Each index, with its page size lowered for this side, and its columns by name."""
        described = []
        for index in catalog.indices.values():
            scope = search_in([index], {"bool": {"filter": self._filters}})
            hits = cluster.search(**scope, size=min(_SAMPLE_SIZE, index.page_size))["hits"]["hits"]
            columns = {
                column.field.name: column for column in columns_of(index, [hit.get("_source", {}) for hit in hits])
            }
            described.append((replace(index, page_size=min(index.page_size, _PAGE_SIZE)), columns))
        return described


@dataclass(frozen=True)
class _KeySearch:
    """A search by one column of the key: its position, the path to search, and its distinct values."""

    position: int
    path: str
    values: list[str]


@dataclass(frozen=True)
class _IndexReader:
    """Builds the searches of one index, and turns their hits into batches."""

    index: Index
    # The columns of `selection`, in the same order, as this index has them.
    columns: Sequence[Column]
    selection: Selection
    # The reader adds to this the top-level field names of each document that it reads.
    seen: set[str]

    def select(self, *filters: Json) -> paging.DocumentSelection:
        """The documents that match all the filters, with this reader to turn them into batches."""
        # All of `_source` is fetched. To leave fields out, the server would parse it, and would round its numbers.
        request: Json = {"source": True}
        for column, selected in zip(self.columns, self.selection.columns, strict=True):
            if asked := column.fetch_parameter(selected.field):
                parameter, entry = asked
                # An entry that is listed twice would return each value twice.
                request[parameter] = [*(present for present in request.get(parameter, ()) if present != entry), entry]
        query = all_of(*filters) if filters else None
        return paging.DocumentSelection(self.index, query, reader=paging.CustomReader(request, self._batch))

    def in_window(self) -> Iterator[Json]:
        """Yields the filter for the selection's window, if the server can search all its columns as dates."""
        if not (window := self.selection.window):
            return
        bounds = {"gte": epoch_millis(window.lower)}
        # The end is a day later, because a time may be compared as its day or as its whole second.
        bounds |= {"lt": epoch_millis(window.end) + 86_400_000} if window.has_end else {}
        wanted: list[Json] = []
        # A document is wanted if any of these columns is in the window, or if the column that dates it is empty.
        for position in self.selection.times:
            column, field = self.columns[position], self.selection.columns[position].field
            is_a_date = column.mapping.get("type") in DATES and field.kind in ("timestamp", "date")
            if not (is_a_date and column.is_searchable):
                return
            wanted.append({"range": {column.path: {**bounds, "format": "epoch_millis"}}})
            if position == self.selection.dated_by:
                wanted.append(none_of({"exists": {"field": column.path}}))
        if wanted:
            yield {"bool": {"should": wanted, "minimum_should_match": 1}}

    def search_for(self, keys: pa.Table) -> _KeySearch | None:
        """The search by the key's column that has the most distinct values.

        Only a column whose search cannot miss a document is considered. The result is None if the key has none.
        """
        searches = []
        for position, part in enumerate(keys.columns):
            values = pc.unique(part).to_pylist()
            if path := self._searchable_path(position, values):
                searches.append(_KeySearch(position, path, values))
        return max(searches, key=lambda search: len(search.values), default=None)

    def find(self, cluster: Cluster, search: _KeySearch, filters: Sequence[Json]) -> Iterator[pa.RecordBatch]:
        """Streams the documents that have one of the search's values and match the filters, each of them once."""
        is_uuid = self.selection.columns[search.position].compared_as == "uuid"
        # A query may list `page_size` values, and a uuid is listed in both cases.
        size = max(self.index.page_size // 2, 1)
        for start in range(0, len(search.values), size):
            values = search.values[start : start + size]
            terms = [*values, *(value.upper() for value in values if is_uuid)]
            query = {"ids": {"values": terms}} if search.path == "_id" else {"terms": {search.path: terms}}
            selections = [self.select(*filters, query)]
            page = paging.read_in_one_search(cluster, selections)
            for batch in [page] if page is not None else (page for _, page in paging.read_all(cluster, selections)):
                # Because of a normalizer or a list, a document may also match the values of another request. It is kept
                # only by the request that has its own value.
                own = pc.utf8_lower(batch[search.position]) if is_uuid else batch[search.position]
                yield batch.filter(pc.is_in(own, pa.array(values)))

    def _searchable_path(self, position: int, values: Sequence[str]) -> str | None:
        """The path at which a search finds every document with one of these values, or None if none does."""
        column, selected = self.columns[position], self.selection.columns[position]
        if not (column.is_searchable and selected.compared_as in ("text", "uuid")):
            return None
        if selected.compared_as == "uuid" and not all(map(str.isascii, values)):
            return None
        if column.path == "_id":
            # An empty text is no valid `_id` to search for.
            return "_id" if all(values) else None
        # A key that is a JSON list or object is not indexed as one term.
        if any(value.startswith(("[", "{")) for value in values):
            return None
        if bits := INTEGER_BITS.get(column.mapping.get("type", "")):
            fit = (re.fullmatch(r"-?[0-9]{1,19}", value) and abs(int(value)) < 2 ** (bits - 1) for value in values)
            return column.path if all(fit) else None
        if column.mapping.get("type") in ("keyword", "text"):
            # `searched` is the path of a keyword that indexes values as long as the longest of these, or None.
            return text_field(
                self.index, column.path, max((len(value.encode()) for value in values), default=0)
            ).searched
        return None

    def _batch(self, hits: list[Json]) -> pa.RecordBatch:
        """Turns hits into a batch with the selection's columns, and adds their field names to `seen`."""
        # Without a limit, documents whose fields are named after data, such as ids, would fill the memory.
        if len(self.seen) < _MOST_NAMES:
            self.seen.update(*[hit.get("_source", ()) for hit in hits])
        columns = []
        for n, (column, selected) in enumerate(zip(self.columns, self.selection.columns, strict=True)):
            values = [_value(column, selected.field, hit) for hit in hits]
            is_numeric_key = n < self.selection.key_size and selected.field.kind == "decimal"
            columns.append(list(map(_plain_number, values)) if is_numeric_key else values)
        return pa.record_batch(columns, self.selection.schema.arrow)


def _has_mixed_case(work: WorkArea, rows: Relation, columns: Sequence[str]) -> bool:
    """Whether some value in those columns has both lower-case and upper-case letters."""
    is_mixed = " OR ".join(f"({column} != LOWER({column}) AND {column} != UPPER({column}))" for column in columns)
    query = sql(
        "SELECT 1 AS found FROM {{ rows }} WHERE {{ is_mixed }} LIMIT 1", rows=rows, is_mixed=Fragment(is_mixed)
    )
    return bool(work.rows(replace(query, name="mixed_case")))


def _value(column: Column, field: Field, hit: Json) -> Any:
    """The column's value in a hit. A value of the wrong kind raises an error that names the document."""
    try:
        return column.value(field, hit)
    except Misfit:
        document = foreign(f"the document {escape_controls(hit['_id'][:80])}", "a document")
        raise SystemFault(
            "elk",
            f"In the index {hit['_index']}, {field.name} of {document} is not one"
            f" {field.type_name}. Correct the document, leave it out with `where`, or ignore that column.",
        ) from None


def _plain_number(number: str | None) -> str | None:
    """The number without leading or trailing zeros or an exponent. To the index, "007" and 7.0 are both the key 7."""
    with suppress(ArithmeticError):
        # No numeric type of an index reaches 1e400, and a larger exponent could take gigabytes to write out.
        if number and abs((value := Decimal(number)).adjusted()) < 400:
            text = f"{value:f}"
            return text.rstrip("0").rstrip(".") if "." in text else text
    return number
