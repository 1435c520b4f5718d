"""`consistencia ui`."""

import os
import signal
import socket
import sys
from collections.abc import Mapping
from typing import NoReturn

from consistencia_assets.cli.printing import say
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings, load
from consistencia_assets.defs.commands.instance import LOCATION, dagster_home, open_instance
from consistencia_assets.project.loading import declaration_file, load_project

# The UI has no login, so it is never offered to the network.
_HOST = "127.0.0.1"


def serve_configured(port: int) -> NoReturn:
    settings = load(Settings)
    load_project(settings)  # So that a mistake in it is told here, and not in the UI.
    declared = {"CONSISTENCIA_CONFIG": str(path)} if (path := declaration_file(settings)) else {}
    environment = {"DAGSTER_URL": f"http://{_HOST}:{port}", **os.environ, **settings.as_environment(), **declared}
    serve("consistencia_assets.definitions", settings, port, environment)


def require_free(port: int) -> None:
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise Refused(f"The port {port} cannot be used ({error.strerror}). Choose another with --port.") from None


def serve(module: str, settings: Settings, port: int, environment: Mapping[str, str]) -> NoReturn:
    """Becomes Dagster's webserver and daemon."""
    require_free(port)
    with open_instance(settings):
        home = dagster_home(settings)
    say(f"The Dagster UI is starting at http://{_HOST}:{port}. Stop it with Ctrl-C.", "bold")
    workspace = settings.consistencia_home / "consistencia-workspace.yaml"
    workspace.write_text(f"load_from: [python_module: {{module_name: {module}, location_name: {LOCATION}}}]\n")
    # Away from any .env, which Dagster would put above the environment.
    os.chdir(home)
    # A shell's background job ignores SIGINT, and Dagster would then ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    # `dg dev`, which Dagster would advise instead, is not installed with it.
    quiet = ["-W", "ignore:Function `dev_command`"]
    command = [
        *quiet,
        "-m",
        "dagster",
        "dev",
        "-w",
        str(workspace),
        "-h",
        _HOST,
        "-p",
        str(port),
        "--log-level",
        "warning",
    ]
    os.execve(sys.executable, [sys.executable, *command], {**environment, "DAGSTER_HOME": str(home)})
