"""A real OpenSearch on loopback, and the adapter that lets Elasticsearch's client speak to it."""

import json
import os
import re
from contextlib import contextmanager, suppress
from urllib.parse import urlsplit

import urllib3

from consistencia_assets_tests.support.servers import TOOLS, Reply, free_port, running, unprivileged

INSTALLED = TOOLS / "opensearch"
_http = urllib3.PoolManager(maxsize=16, retries=False, timeout=600)


@contextmanager
def start_opensearch(heap="512m"):
    """Gives the server's URL."""
    with unprivileged(INSTALLED) as (installed, scratch, user):
        home = installed / "libexec" / "opensearch"
        (home / "plugins").mkdir(exist_ok=True)
        port = free_port()
        options = {
            "discovery.type": "single-node",
            "network.host": "127.0.0.1",
            "http.port": port,
            "transport.port": free_port(),
            "path.data": scratch / "data",
            "path.logs": scratch / "logs",
            "cluster.routing.allocation.disk.threshold_enabled": "false",
        }
        environment = {
            "PATH": os.environ["PATH"],
            "LANG": "C.UTF-8",
            "OPENSEARCH_JAVA_HOME": str(installed / "lib" / "jvm"),
            "OPENSEARCH_JAVA_OPTS": f"-Xms{heap} -Xmx{heap}",
        }
        command = [home / "bin" / "opensearch", *(f"-E{name}={value}" for name, value in options.items())]
        url = f"http://127.0.0.1:{port}"
        with running(command, scratch / "output", lambda: _is_up(url), env=environment, user=user, cwd=home):
            yield url


def _is_up(url):
    with suppress(urllib3.exceptions.HTTPError):
        return _http.request("GET", f"{url}/_cluster/health?wait_for_status=yellow&timeout=1s").status == 200
    return False


def adapter(url):
    """Answers Elasticsearch's requests from the OpenSearch at `url`, whose API differs in three places."""

    def forward(method, target, body, kind="application/json"):
        reply = _http.request(method, url + target, body=body or None, headers={"Content-Type": kind})
        return Reply(reply.status, reply.data, {"Content-Type": "application/json"})

    def answer(request):
        path, query = urlsplit(request.target)[2:4]
        if path == "/_pit":
            body = json.dumps({"pit_id": [request.json()["id"]]})
            return forward("DELETE", "/_search/point_in_time", body)
        if path.endswith("/_pit"):
            reply = forward("POST", re.sub("_pit$", "_search/point_in_time", path) + f"?{query}", None)
            return Reply.of({"id": reply.json()["pit_id"]}) if reply.status == 200 else reply
        if path.endswith("/_field_caps"):
            return forward("GET", f"{path}?fields={','.join(request.json()['fields'])}", None)
        kind = "application/x-ndjson" if path.endswith("/_bulk") else "application/json"
        return forward(request.method, request.target, request.body, kind)

    return answer


def as_elasticsearch(answer):
    """Adds the header without which the official client refuses a reply."""

    def branded(request):
        reply = answer(request)
        reply.headers["X-Elastic-Product"] = "Elasticsearch"
        return reply

    return branded
