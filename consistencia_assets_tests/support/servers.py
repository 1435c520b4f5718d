"""Plumbing for servers on loopback."""

import json
import os
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import contextmanager
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

import httpx
import pytest

TOOLS = Path(__file__).parents[2] / ".tools"


@dataclass
class Request:
    method: str
    target: str
    headers: dict
    body: bytes

    def json(self):
        return json.loads(self.body) if self.body else {}


@dataclass
class Reply:
    status: int
    body: bytes
    headers: dict = field(default_factory=dict)
    # Sends only this many bytes, then hangs up.
    cut_at: int | None = None

    @classmethod
    def of(cls, body, status=200):
        return cls(status, json.dumps(body).encode(), {"Content-Type": "application/json"})

    def json(self):
        return json.loads(self.body)


class _Server(ThreadingHTTPServer):
    request_queue_size = 64

    def handle_error(self, request, client_address):
        if not isinstance(sys.exc_info()[1], ConnectionError):  # Tests kill their clients.
            super().handle_error(request, client_address)


@contextmanager
def serve(answer, tls=None):
    """Serves `answer(Request) -> Reply` over HTTP, or over HTTPS with the context `tls`, and gives the URL."""

    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"
        disable_nagle_algorithm = True

        def respond(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            headers = {name.lower(): value for name, value in self.headers.items()}
            reply = answer(Request(self.command, self.path, headers, body))
            self.send_response(reply.status)
            for name, value in {**reply.headers, "Content-Length": len(reply.body)}.items():
                self.send_header(name, str(value))
            self.end_headers()
            self.wfile.write(reply.body[: reply.cut_at])
            self.close_connection = reply.cut_at is not None

        do_GET = do_POST = do_PATCH = do_PUT = do_DELETE = respond

        def log_message(self, *args):
            pass

    with _Server(("127.0.0.1", 0), Handler) as server:
        if tls:
            server.socket = tls.wrap_socket(server.socket, server_side=True)
        threading.Thread(target=server.serve_forever, args=(0.02,), daemon=True).start()
        try:
            yield f"{'https' if tls else 'http'}://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def over_http(handler):
    """An httpx handler, as an `answer` for `serve`."""

    def answer(request):
        url = f"http://{request.headers['host']}{request.target}"
        response = handler(httpx.Request(request.method, url, headers=request.headers))
        headers = {name: value for name, value in response.headers.items() if name != "content-length"}
        return Reply(response.status_code, response.content, headers)

    return answer


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def wait_until(condition, what, seconds=400):
    """The first true value of `condition`. The limit only ends a hang."""
    deadline = time.monotonic() + seconds
    while time.monotonic() < deadline:
        if value := condition():
            return value
        time.sleep(0.25)
    raise TimeoutError(f"Gave up waiting for {what}.")


@contextmanager
def running(command, log, ready, **options):
    """Runs a server until the block ends, from the moment that `ready()` is true."""
    with log.open("w") as output:
        process = subprocess.Popen(command, stdout=output, stderr=subprocess.STDOUT, **options)

    def started():
        assert process.poll() is None, f"{command[0]} ended:\n{log.read_text()[-3000:]}"
        return ready()

    try:
        wait_until(started, command[0])
        yield process
    finally:
        process.terminate()
        try:
            process.wait(60)
        except subprocess.TimeoutExpired:
            process.kill()


@contextmanager
def unprivileged(installed):
    """The program, a scratch folder and the user, for a server that refuses to run as root."""
    with tempfile.TemporaryDirectory(prefix=f"{installed.name}-") as folder:
        scratch, user = Path(folder), None
        if os.geteuid() == 0:
            # A copy, since another user may be unable to reach the checkout.
            unneeded = shutil.ignore_patterns("include", "jmods", "src.zip")
            installed = shutil.copytree(installed, scratch / "installed", symlinks=True, ignore=unneeded)
            user = "nobody"
            subprocess.run(["chown", "-hR", user, scratch], check=True)
        yield installed, scratch, user


def unavailable(what, remedy):
    """Skips the test loudly. In CI a missing server is a failure."""
    message = f"NOT TESTED AGAINST {what.upper()}: {remedy}"
    if os.environ.get("CI") == "true":
        pytest.fail(message, pytrace=False)
    pytest.skip(message)
