"""A test's own indices on a cluster, simulated or real, behind a proxy that can spoil replies."""

import json
import uuid

from consistencia_assets.demo.cluster import MAPPING
from consistencia_assets_tests.support.opensearch import Adapter, as_elasticsearch
from consistencia_assets_tests.support.servers import Reply, Request, serve
from consistencia_assets_tests.support.world import ISSUED, source_of


class Indices:
    def __init__(self, world, opensearch_url=None, mappings=MAPPING):
        self.world = world.serve()
        self.shared = f"consistencia-test-{uuid.uuid4().hex[:8]}"
        self.searches = []
        self.adapter = Adapter(opensearch_url) if opensearch_url else None
        self._cluster = self.adapter or self._simulated
        world.given["elk_host"] = world.enter_context(serve(as_elasticsearch(self._answer)))
        world.given["elk_indices"] = f"{self.shared},{self.shared}-*"
        if opensearch_url:
            world.callback(self.call, "DELETE", f"/{self.shared}*")
        if mappings is not None:
            self.create(mappings=mappings)

    def call(self, method, target, body=None):
        data = body if isinstance(body, bytes) else json.dumps(body).encode() if body else b""
        as_administrator = self.adapter.forward if self.adapter else self._simulated_call
        reply = as_administrator(method, target, data)
        assert reply.status == 200, reply.body
        return reply.json()

    def create(self, suffix="", mappings=MAPPING, aliases=(), **settings):
        settings = {"number_of_shards": 3, "number_of_replicas": 0, **settings}
        aliases = aliases if isinstance(aliases, dict) else {alias: {} for alias in aliases}
        self.call("PUT", f"/{self.shared}{suffix}", {"settings": settings, "mappings": mappings, "aliases": aliases})

    def name_in_settings(self, suffix):
        """An index that is not an RFC's own counts only if ELK_INDICES names it."""
        self.world.given["elk_indices"] += f",{self.shared}{suffix}"

    def write(self, rows, suffix="", routing=str.lower, source=source_of, document_id=lambda row: row["uuid"]):
        """A routing or an id of None is left to the server."""
        self._bulk(((document_id(row), routing(row["rfc"]), source(row)) for row in rows), suffix)

    def write_source(self, document_id, source, routing="a", suffix=""):
        self._bulk([(document_id, routing, {"issuedat": ISSUED.isoformat(), **source})], suffix)

    def fill(self, documents, suffix=""):
        """Any documents, by their `_id` or as a list. One that is text is sent as it is."""
        named = documents.items() if isinstance(documents, dict) else ((None, source) for source in documents)
        self._bulk(((document_id, None, source) for document_id, source in named), suffix)

    def documents(self, suffix=""):
        hits = self.call("POST", f"/{self.shared}{suffix}/_search", {"size": 100})["hits"]["hits"]
        return {hit["_id"]: hit for hit in hits}

    def open_points_in_time(self):
        if self.adapter:
            return len(self.adapter.points_in_time) + len(self.adapter.scrolls)
        return len(self.world.cluster.points_in_time)

    def _bulk(self, documents, suffix):
        lines = [
            line if isinstance(line, str) else json.dumps(line)
            for document_id, routing, source in documents
            for line in ({"index": {"_index": self.shared + suffix, "_id": document_id, "routing": routing}}, source)
        ]
        assert not self.call("POST", "/_bulk?refresh=true", "\n".join([*lines, ""]).encode())["errors"]

    def _simulated_call(self, method, target, body):
        return self._simulated(Request(method, target, {}, body))

    def _simulated(self, request):
        status, body = self.world.cluster.answer(request.method, request.target, request.body)
        return Reply.of(body, status)

    def _answer(self, request):
        if "/_search" in request.target:
            self.searches.append(request)
        return self.world.elk_fault(request, self._cluster(request))


def spoil_pages(spoil, times):
    """A fault for the first pages with hits. `spoil` changes a reply's body, or returns another reply."""
    left = [None] * times

    def fault(request, reply):
        if left and b'"_shard_doc"' in request.body and (body := reply.json())["hits"]["hits"]:
            try:
                left.pop()
            except IndexError:  # Another slice took the last one.
                return reply
            return spoil(body) or Reply.of(body)
        return reply

    return fault


def lose_a_shard(body):
    body["_shards"] = {"total": 3, "successful": 2, "failed": 0}


def time_out(body):
    body["timed_out"] = True
