"""An emulator of Cloud Storage on loopback, filled through Google's own client."""

import sys
import uuid
from contextlib import contextmanager, suppress

import httpx
from google.auth.credentials import AnonymousCredentials
from google.cloud import storage

from consistencia_assets_tests.support.servers import free_port, running


@contextmanager
def start_storage(folder):
    """Gives its URL."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"

    def is_ready():
        with suppress(httpx.TransportError):
            return httpx.get(url)

    command = [
        sys.executable,
        "-m",
        "gcp_storage_emulator",
        "start",
        "--host=127.0.0.1",
        f"--port={port}",
        "--in-memory",
    ]
    with running(command, folder / "output", is_ready, cwd=folder):
        yield url


class Bucket:
    def __init__(self, world, url):
        world.given["storage_emulator_host"] = url
        client = storage.Client("made-up", AnonymousCredentials(), client_options={"api_endpoint": url})
        world.callback(client.close)
        self._bucket = client.create_bucket(f"test-{uuid.uuid4().hex[:8]}")
        self.url = f"gs://{self._bucket.name}"

    def put(self, name, content):
        self._bucket.blob(name).upload_from_string(content)
