"""local-bigquery on loopback. It is DuckDB inside, so it proves the protocol and not the dialect."""

from contextlib import contextmanager, suppress
from pathlib import Path

import urllib3

from consistencia_assets_tests.support.servers import TOOLS, Reply, free_port, running

PYTHON = TOOLS / "bigquery" / "bin" / "python"
_http = urllib3.PoolManager(maxsize=4, retries=False, timeout=300)


@contextmanager
def start_emulator(folder):
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    launcher = Path(__file__).with_name("bigquery_launcher.py")
    options = ["--host", "127.0.0.1", "--port", str(port), "--grpc-port", str(free_port())]
    # -P: this folder's modules must not shadow the emulator's.
    command = [PYTHON, "-P", launcher, *options, "--data-dir", folder]
    with running(command, folder / "output", lambda: _answers_queries(url)):
        yield url


def _answers_queries(url):
    """The port opens even when the engine is broken."""
    with suppress(urllib3.exceptions.HTTPError):
        query = {"query": "SELECT 1", "useLegacySql": False}
        return _http.request("POST", f"{url}/bigquery/v2/projects/probe/queries", json=query).status == 200
    return False


def forward_to(url):
    def forward(request):
        reply = _http.request(request.method, url + request.target, body=request.body, headers=request.headers)
        kept = {name: reply.headers[name] for name in ("Content-Type", "Location", "Range") if name in reply.headers}
        return Reply(reply.status, reply.data, kept)

    return forward


def query_of(request):
    """The statement that the request starts as a job, if it starts one."""
    is_job = request.method == "POST" and request.target.startswith("/bigquery") and "/jobs?" in request.target
    return request.json()["configuration"]["query"]["query"] if is_job else ""


def refusal(status, reason, message):
    error = {"code": status, "message": message, "errors": [{"reason": reason, "message": message}]}
    return Reply.of({"error": error}, status)
