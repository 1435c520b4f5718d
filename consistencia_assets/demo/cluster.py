"""A small Elasticsearch in memory. The product reads it through the official client, as it does a real one.

It answers only the kinds of request that the product makes.
"""

import uuid
from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from typing import Any
from urllib.parse import unquote, urlsplit

import orjson
from elastic_transport import ApiResponseMeta, BaseNode, HttpHeaders
from elastic_transport._node import NodeApiResponse

from consistencia_assets.core.times import epoch_millis
from consistencia_assets.systems.elasticsearch.cluster import Json

_TEXT_WITH_KEYWORD = {"type": "text", "fields": {"keyword": {"type": "keyword", "ignore_above": 256}}}
# The default mapping of an index of invoices.
MAPPING: Json = {
    "properties": {
        "uuid": _TEXT_WITH_KEYWORD,
        "rfc": _TEXT_WITH_KEYWORD,
        "id": {"type": "keyword"},
        "issuedat": {"type": "date"},
        "createdat": {"type": "date"},
        "updatedat": {"type": "date"},
        "status": _TEXT_WITH_KEYWORD,
        "total": {"type": "double"},
        "currency": _TEXT_WITH_KEYWORD,
    }
}
# Every index has this many shards.
_SHARDS = 3


@dataclass
class _Document:
    index: str
    id: str
    routing: str | None
    source: Json
    # The values that searches see, by field, converted to the field's mapped type.
    doc_values: dict[str, list[Any]]

    @property
    def shard(self) -> int:
        return _shard(self.id, self.routing)


@dataclass
class _Index:
    mappings: Json
    aliases: list[str]
    # The documents by their id and shard. As on a real server, an id is unique only within a shard.
    documents: dict[tuple[str, int], _Document] = field(default_factory=dict)

    @property
    def types(self) -> dict[str, str]:
        """The mapped type of each field, and of each subfield such as `rfc.keyword`."""
        types = {}
        for name, mapping in self.mappings.get("properties", {}).items():
            types[name] = mapping.get("type", "object")
            types |= {f"{name}.{sub}": inner["type"] for sub, inner in mapping.get("fields", {}).items()}
        return types


class _Failure(Exception):
    """An error that the cluster sends as its reply, with an HTTP status."""

    def __init__(self, status: int, kind: str, reason: str) -> None:
        self.status = status
        self.error = {"type": kind, "reason": reason}


class SimulatedCluster:
    """A cluster: its indices, and for each open point in time (`_pit`) the documents that existed at its opening."""

    def __init__(self) -> None:
        self.indices: dict[str, _Index] = {}
        self.points_in_time: dict[str, list[_Document]] = {}

    def create_index(self, name: str, mappings: Json = MAPPING, aliases: Iterable[str] = ()) -> None:
        self.indices[name] = _Index(mappings, list(aliases))

    def write(self, index: str, document_id: str, routing: str | None, source: Json) -> None:
        """Stores a document in an index or behind an alias. It replaces one with the same id in the same shard."""
        [name] = self._expand(index)
        doc_values: dict[str, list[Any]] = {"_index": [name]}
        for field_name, kind in self.indices[name].types.items():
            given = source.get(field_name.removesuffix(".keyword"))
            convert = {"date": _millis, "double": float}.get(kind, str)
            doc_values[field_name] = list(map(convert, _as_a_list(given)))
        document = _Document(name, document_id, routing, source, doc_values)
        self.indices[name].documents[document_id, document.shard] = document

    def answer(self, method: str, target: str, body: bytes | None) -> tuple[int, Json]:
        """The HTTP status and the body of the reply to a request. `target` is the URL's path and query."""
        path = [unquote(part) for part in urlsplit(target).path.strip("/").split("/")]
        try:
            if path == ["_bulk"]:
                return 200, self._bulk([orjson.loads(line) for line in (body or b"").splitlines()])
            return 200, self._route(method, path, orjson.loads(body or b"{}"))
        except _Failure as failure:
            return failure.status, {"error": failure.error}

    def node_class(self) -> type[BaseNode]:
        """The transport class through which the official client reaches this cluster without a socket."""
        cluster = self

        class Node(BaseNode):
            def perform_request(  # type: ignore[override]
                self, method: str, target: str, body: bytes | None = None, **_: object
            ) -> NodeApiResponse:
                status, reply = cluster.answer(method, target, body)
                headers = HttpHeaders({"content-type": "application/json", "x-elastic-product": "Elasticsearch"})
                return NodeApiResponse(ApiResponseMeta(status, "1.1", headers, 0, self.config), orjson.dumps(reply))

        return Node

    def _route(self, method: str, path: list[str], request: Json) -> Json:
        """The reply to any request but `_bulk`, chosen by the parts of its path."""
        match path:
            case ["_resolve", "index", patterns]:
                return self._resolve(patterns.split(","))
            case ["_pit"]:
                return {"succeeded": self.points_in_time.pop(request["id"], None) is not None}
            case [names, "_pit"]:
                self.points_in_time[key := str(uuid.uuid4())] = self._documents(names)
                return {"id": key}
            case ["_search"] if request["pit"]["id"] in self.points_in_time:
                return _search(self.points_in_time[request["pit"]["id"]], request)
            case ["_search"]:
                raise _Failure(404, "search_context_missing_exception", "No search context found")
            case [names, "_search"]:
                return _search(self._documents(names), request)
            case [_, "_refresh"]:
                return {"_shards": {"failed": 0}}
            case [patterns] if method == "GET":
                return self._describe(patterns.split(","))
            case [name] if method == "PUT":
                self.create_index(name, request["mappings"], request.get("aliases", ()))
                return {"acknowledged": True}
        raise _Failure(400, "illegal_argument_exception", f"The simulation has no {method} {path}")

    def _resolve(self, patterns: list[str]) -> Json:
        """The reply to `_resolve/index`: the indices and the aliases that match the patterns."""

        def matching(names: Iterable[str]) -> set[str]:
            return {name for name in names if any(fnmatchcase(name, pattern) for pattern in patterns)}

        aliases = matching(alias for index in self.indices.values() for alias in index.aliases)
        return {
            "indices": [{"name": name, "attributes": ["open"]} for name in matching(self.indices)],
            "aliases": [{"name": alias, "indices": self._expand(alias)} for alias in aliases],
        }

    def _describe(self, patterns: list[str]) -> Json:
        """The reply to `GET /patterns`: the aliases, mappings and settings of each index that matches."""
        return {
            name: {
                "aliases": {alias: {} for alias in index.aliases},
                "mappings": index.mappings,
                "settings": {"index": {}},
            }
            for name, index in self.indices.items()
            if any(fnmatchcase(alias, pattern) for alias in (name, *index.aliases) for pattern in patterns)
        }

    def _expand(self, names: str) -> list[str]:
        """The indices behind names of indices or aliases, which are separated by commas."""
        expanded = []
        for asked in names.split(","):
            found = [name for name, index in self.indices.items() if asked in (name, *index.aliases)]
            if not found:
                raise _Failure(404, "index_not_found_exception", f"no such index [{asked}]")
            expanded += found
        return expanded

    def _documents(self, names: str) -> list[_Document]:
        return [document for name in self._expand(names) for document in self.indices[name].documents.values()]

    def _bulk(self, lines: list[Json]) -> Json:
        """The reply to `_bulk`, whose lines alternate between an action and its document."""
        items = []
        for header, source in zip(lines[::2], lines[1::2], strict=True):
            [(action, where)] = header.items()
            document_id, routing = where["_id"], where.get("routing")
            stored = self.indices[self._expand(where["_index"])[0]].documents
            if action == "create" and (document_id, _shard(document_id, routing)) in stored:
                error = {"type": "version_conflict_engine_exception", "reason": "document already exists"}
                items.append({action: {"_id": document_id, "status": 409, "error": error}})
            else:
                self.write(where["_index"], document_id, routing, source)
                items.append({action: {"_id": document_id, "status": 201}})
        return {"errors": any("error" in outcome for item in items for outcome in item.values()), "items": items}


def _search(documents: list[_Document], request: Json) -> Json:
    """One page of a search. Hits are in the order of the list, and a hit's position there is its sort value."""
    matches = _matcher(request.get("query", {"match_all": {}}))
    part = request.get("slice", {"id": 0, "max": 1})
    found = [
        (position, document)
        for position, document in enumerate(documents)
        if matches(document) and position % part["max"] == part["id"]
    ]
    # The product sorts by `_doc` and `_shard_doc`, so a hit has two sort values. Here both are its position.
    after, _ = request.get("search_after", [-1, -1])
    page = [(position, document) for position, document in found if position > after][: request["size"]]
    return {
        "timed_out": False,
        "_shards": {"total": _SHARDS, "successful": _SHARDS, "failed": 0},
        "hits": {
            "total": {"value": len(found), "relation": "eq"},
            "hits": [{**_hit(document, request), "sort": [position, position]} for position, document in page],
        },
        "aggregations": {name: _buckets(found, asked["terms"]) for name, asked in request.get("aggs", {}).items()},
    }


def _buckets(found: list[tuple[int, _Document]], terms: Json) -> Json:
    """The result of a `terms` aggregation over the documents found, each of which comes with its position."""
    counts = Counter(value for _, document in found for value in document.doc_values.get(terms["field"], ()))
    buckets = [{"key": value, "doc_count": count} for value, count in counts.most_common(terms["size"])]
    return {"buckets": buckets, "sum_other_doc_count": counts.total() - sum(bucket["doc_count"] for bucket in buckets)}


def _hit(document: _Document, request: Json) -> Json:
    """A document as a search returns it, with only the parts that the request asks for."""
    # As on a real server, a value comes as text if the request gives a format for it.
    fields = {
        asked["field"]: list(map(str, values)) if "format" in asked else values
        for asked in request.get("docvalue_fields", ())
        if (values := document.doc_values.get(asked["field"]))
    }
    hit: Json = {"_index": document.index, "fields": fields}
    if request.get("stored_fields") != "_none_":
        hit |= {"_id": document.id, **({"_routing": document.routing} if document.routing else {})}
    if request.get("_source", True):
        hit["_source"] = document.source
    return hit


def _matcher(query: Json) -> Callable[[_Document], bool]:
    """A function that tells whether a document matches the query. Any kind that is not named here is `terms`."""
    [(kind, clause)] = query.items()
    if kind == "match_all":
        return lambda document: True
    if kind == "bool":
        every, some, none = (list(map(_matcher, clause.get(role, ()))) for role in ("filter", "should", "must_not"))
        return lambda document: (
            all(m(document) for m in every)
            and (not some or any(m(document) for m in some))
            and not any(m(document) for m in none)
        )
    if kind == "exists":
        return lambda document: bool(document.doc_values.get(clause["field"]))
    if kind == "ids":
        ids = set(clause["values"])
        return lambda document: document.id in ids
    [(name, test)] = clause.items()
    if kind == "range":
        lower, end = test["gte"], test.get("lt", float("inf"))
        return lambda document: any(lower <= at < end for at in document.doc_values.get(name, ()))
    terms = set(test)
    return lambda document: not terms.isdisjoint(document.doc_values.get(name, ()))


def _as_a_list(value: Any) -> list[Any]:
    if value is None:
        return []
    return value if isinstance(value, list) else [value]


def _shard(document_id: str, routing: str | None) -> int:
    """The shard that holds a document. As on a real server, it follows from the routing, or else from the id."""
    return sum((routing or document_id).encode()) % _SHARDS


def _millis(value: str | int) -> int:
    """A date as the index stores it, in milliseconds since the epoch. One without a zone is in UTC."""
    if isinstance(value, int):
        return value
    moment = datetime.fromisoformat(value)
    return epoch_millis(moment if moment.tzinfo else moment.replace(tzinfo=UTC))
