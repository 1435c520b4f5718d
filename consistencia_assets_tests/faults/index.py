"""The world's invoices on a real OpenSearch. Nothing becomes visible by itself, so one search shows what a run sees."""

import json
from contextlib import contextmanager
from dataclasses import replace
from datetime import datetime
from decimal import Decimal
from threading import Lock
from unittest.mock import patch

from consistencia_assets_tests.faults.oracle import BIG
from consistencia_assets_tests.support.indices import Indices
from consistencia_assets_tests.support.world import source_of

_SETTINGS = {"refresh_interval": -1, "translog.durability": "async", "max_result_window": 2_000}


class Index(Indices):
    def __init__(self, world, opensearch_url):
        super().__init__(world, opensearch_url, mappings=None)
        self.own = f"{self.shared}-{BIG.lower()}"
        # The index that has the shared name, or that stands behind it as an alias.
        self.behind = self.shared
        # Each write to the shared index, as (action, where, row). Written again, each gets the same number.
        self.history = []
        self._seen = None
        self.create_shared("")
        self.create(f"-{BIG.lower()}", number_of_shards=1, **_SETTINGS)

    def create_shared(self, suffix):
        self.create(suffix, number_of_shards=2, **_SETTINGS)

    def call(self, method, target, body=None):
        self._seen = None
        return super().call(method, target, body)

    def visible(self):
        """Each document as a row, with its `index` as the oracle names it, and its `place` on the cluster."""
        if self._seen is None:
            hits = self.call("POST", f"/{self.shared},{self.own}/_search", {"size": 2_000})["hits"]["hits"]
            self._seen = sorted(map(self._as_row, hits), key=lambda one: one["place"])
        return self._seen

    def place(self, row):
        """The index, `_id` and routing at which the pipeline writes it."""
        return row.get("place") or (self.own if row["rfc"] == BIG else self.shared, row["uuid"], row["rfc"].lower())

    def change(self, *, put=(), delete=(), refresh=True):
        writes = [
            *(("delete", self.place(row), None) for row in delete),
            *(("index", self.place(row), row) for row in put),
        ]
        self.history += [write for write in writes if write[1][0] == self.shared]
        self.send(writes, refresh=refresh)

    def use_up_numbers(self, count):
        """A deletion of nothing takes a sequence number too. So a small shard has several parts, each proved apart."""
        self.change(delete=[{"uuid": "nothing", "rfc": rfc} for rfc in ("A", "B", "C", BIG) for _ in range(count)])

    def send(self, writes, into=None, refresh=True):
        lines = []
        for action, (index, document_id, routing), row in writes:
            lines.append({action: {"_index": into or index, "_id": document_id, "routing": routing}})
            if row:
                lines.append(source_of({name: row[name] for name in row.keys() - {"index", "place"}}))
        if lines:
            body = "".join(f"{json.dumps(line)}\n" for line in lines).encode()
            assert not self.call("POST", f"/_bulk?refresh={json.dumps(refresh)}&filter_path=errors", body)["errors"]

    @contextmanager
    def before_a_point_in_time(self, act):
        """Acts once, while the first requests for one wait."""
        waiting, lock = [act], Lock()

        def answer(request):
            with lock:
                if "/_pit" in request.target and waiting:
                    waiting.pop()()
            return self.adapter(request)

        with patch.object(self, "_cluster", answer):
            yield
        assert not waiting, "the fault did not strike"

    def concealing_filters(self):
        """They still apply, but no alias's definition shows one."""

        def answer(request):
            reply = self.adapter(request)
            return replace(reply, body=reply.body.replace(b'{"filter":', b'{"concealed":'))

        return patch.object(self, "_cluster", answer)

    def drop_points_in_time(self):
        for pit in list(self.adapter.points_in_time):
            self.adapter.forward("DELETE", "/_search/point_in_time", json.dumps({"pit_id": [pit]}))

    def _as_row(self, hit):
        source, is_own = hit["_source"], hit["_index"] == self.own
        return {
            **source,
            **{name: datetime.fromisoformat(source[name]) for name in ("issuedat", "createdat", "updatedat")},
            "total": Decimal(str(source["total"])),
            "index": f"invoices-{BIG.lower()}" if is_own else "invoices",
            "place": (self.own if is_own else self.shared, hit["_id"], hit["_routing"]),
        }
