"""The command `ui`, which starts Dagster's webserver and daemon. The command `demo` ends the same way."""

import os
import signal
import socket
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import NoReturn

from consistencia_assets.cli.printing import say
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings, load
from consistencia_assets.defs.assets.partitions import note_first_days
from consistencia_assets.defs.commands.instance import LOCATION, dagster_home, open_instance
from consistencia_assets.demo.folders import API, SHOP, demo_configuration, demo_in_use
from consistencia_assets.project.loading import declaration_file, load_project

# The UI has no login, so it is never offered to the network.
_HOST = "127.0.0.1"


def serve_configured(port: int) -> NoReturn:
    """Serves the user's own project, with the settings that this command was given, or else a demo's."""
    if demo := demo_in_use():
        say(f"This is the demo in {demo}.")
        serve_demo(demo, port)
    settings = load(Settings)
    # A mistake in the declaration is reported here, where it is easier to read than in the UI.
    project = load_project(settings)
    require_free(port)
    with open_instance(settings) as instance:
        note_first_days(instance, project.complete(settings), project)
    declared = {"CONSISTENCIA_CONFIG": str(path)} if (path := declaration_file(settings)) else {}
    environment = {"DAGSTER_URL": f"http://{_HOST}:{port}", **os.environ, **settings.as_environment(), **declared}
    _serve("consistencia_assets.definitions", settings, port, environment)


def serve_demo(home: Path, port: int) -> NoReturn:
    """Serves what a demo has left in the folder `home`."""
    require_free(port)
    settings, _ = demo_configuration(home)
    package = {SHOP: "demo.shop", API: "demo.bureau"}.get(home.name, "demo")
    module = f"consistencia_assets.{package}.definitions"
    _serve(module, settings, port, {**os.environ, "CONSISTENCIA_HOME": str(home)})


def require_free(port: int) -> None:
    """Refuses a port on which the UI could not listen."""
    try:
        socket.create_server((_HOST, port)).close()
    except OSError as error:
        raise Refused(f"The port {port} cannot be used ({error.strerror}). Choose another with --port.") from None


def _serve(module: str, settings: Settings, port: int, environment: Mapping[str, str]) -> NoReturn:
    """Replaces this process with Dagster's webserver and daemon, which load the definitions in `module`."""
    home = dagster_home(settings)
    say(f"The Dagster UI is starting at http://{_HOST}:{port}. Stop it with Ctrl-C.", "bold")
    workspace = settings.consistencia_home / "consistencia-workspace.yaml"
    workspace.write_text(f"load_from: [python_module: {{module_name: {module}, location_name: {LOCATION}}}]\n")
    # Dagster would let a .env in the working folder override the environment, so it starts in a folder with none.
    os.chdir(home)
    # A shell's background job ignores SIGINT, and Dagster would then ignore SIGTERM too.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    options = ["-w", str(workspace), "-h", _HOST, "-p", str(port), "--log-level", "warning"]
    command = ["-m", "dagster", "dev", *options]
    os.execve(sys.executable, [sys.executable, *command], {**environment, "DAGSTER_HOME": str(home)})
