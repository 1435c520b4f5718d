"""A paged JSON API on loopback, and a webhook beside it."""

import json
from urllib.parse import parse_qsl, unquote, urlsplit

from consistencia_assets.systems.exact_json import json_text
from consistencia_assets_tests.support.servers import Reply, serve

KEY = "made-up-api-key-5Rw8"
HYDRA = "rows: hydra:member, next: hydra:view.hydra:next, total: hydra:totalItems"


def reply_of(body, status=200, **headers):
    """A NumberText in the body keeps its digits."""
    return Reply(status, json_text(body).encode(), {"Content-Type": "application/json", **headers})


class Api:
    """Each reply pages in every way at once, and a declaration picks one. The world knows it as BURO_URL."""

    def __init__(self, world, page_size=3):
        # The rows of each collection, by its path.
        self.collections, self.page_size = {}, page_size
        self.requests, self.messages = [], []
        # Given each request and its reply; returns the reply to send.
        self.fault = lambda request, reply: reply
        # Given each page's rows and its number from 0; returns the rows to send.
        self.spoil = lambda rows, page: rows
        # What it says of a collection with that many rows.
        self.total = lambda size: size
        # Given each message of the webhook.
        self.on_message = lambda message: None
        self.url = world.enter_context(serve(self._answer))
        self.settings = {
            "BURO_URL": self.url,
            "BURO_KEY": KEY,
            "REPAIR_URL": f"{self.url}/hooks/made-up-token-3Vx9Qm27",
        }
        world.given["named"] = self.settings

    def listings(self):
        return [request for request in self.requests if urlsplit(request.target).path in self.collections]

    def _answer(self, request):
        self.requests.append(request)
        reply = self.fault(request, self._reply(request))
        if request.method == "POST" and reply.status == 202:
            self.messages.append(json.loads(request.body))
            self.on_message(self.messages[-1])
        return reply

    def _reply(self, request):
        url = urlsplit(request.target)
        if request.method == "POST":
            return reply_of({}, 202)
        if request.headers.get("x-api-key") != KEY:
            return reply_of({"detail": "No"}, 401)
        if url.path in self.collections:
            return self._page(url.path, dict(parse_qsl(url.query)))
        path, _, key = url.path.rpartition("/")
        found = [row for row in self.collections.get(path, ()) if str(row.get("id")) == unquote(key)]
        return reply_of(found[0]) if found else reply_of({"detail": "Not found"}, 404)

    def _page(self, path, query):
        rows, size = self.collections[path], self.page_size
        start = int(query.get("offset") or query.get("cursor", "c0")[1:]) + size * (int(query.get("page", 1)) - 1)
        if "after" in query:
            start = 1 + [str(row["id"]) for row in rows].index(query["after"])
        end, total = start + size, self.total(len(rows))
        link = f"{path}?offset={end}" if end < len(rows) else None
        body = {
            "hydra:member": self.spoil(rows[start:end], start // size),
            "hydra:view": {"hydra:next": link} if link else {},
            "meta": {"cursor": link and f"c{end}"},
        }
        if total is None:
            return reply_of(body)
        headers = {"X-Total-Count": total, **({"Link": f'<{self.url}{link}>; rel="next"'} if link else {})}
        return reply_of({**body, "hydra:totalItems": total}, **headers)


def source(path="/reports", paging=HYDRA, more=""):
    """The side, as YAML."""
    login = "connection: BURO_URL, headers: {X-API-Key: BURO_KEY}, rate_limit: 5000"
    return f"{{{login}, path: '{path}', {paging}, {more}}}"
