"""The UI and daemon as a user starts them."""

import sys
from contextlib import contextmanager, suppress

import httpx

from consistencia_assets_tests.support.servers import free_port, running


def graphql(url, query):
    return httpx.post(f"{url}/graphql", json={"query": query}, timeout=60).json()["data"]


def has_loaded(url):
    with suppress(httpx.TransportError):
        return graphql(url, "{ assetNodes { id } }")["assetNodes"]
    return False


@contextmanager
def consistencia(command, folder, environment):
    """Runs `consistencia ui` or `consistencia demo` until the block ends, and gives the UI's URL."""
    port = free_port()
    url = f"http://127.0.0.1:{port}"
    arguments = [sys.executable, "-m", "consistencia_assets.cli", command, "--port", str(port)]
    with running(arguments, folder / f"{command}.log", lambda: has_loaded(url), env=environment, cwd=folder):
        yield url
