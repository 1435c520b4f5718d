"""The command `demo`, which runs a made-up story in a folder of its own and then opens the Dagster UI on it."""

import shlex
import shutil
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

import dagster as dg

from consistencia_assets.cli.printing import say
from consistencia_assets.cli.ui import require_free, serve_demo
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.settings import StateDirectorySettings, load
from consistencia_assets.defs.commands.instance import open_instance
from consistencia_assets.defs.resources.session import Setup
from consistencia_assets.demo.bureau.project import write_project
from consistencia_assets.demo.bureau.stand_ins import LOST, REPORTS, Bureau, http_server
from consistencia_assets.demo.folders import API, INVOICES, SHOP, demo_configuration, start_afresh
from consistencia_assets.demo.shop.story import Story
from consistencia_assets.demo.week import Week


def show_week(port: int | None) -> None:
    """Shows the week of invoices. The UI opens on the `port`, or not at all if that is None."""
    _show("week", INVOICES, lambda setup, instance: Week(setup.settings.consistencia_home, instance).tell(), port)


def show_shop(port: int | None) -> None:
    """Shows the shop's feeds. The UI opens on the `port`, or not at all if that is None."""
    _show("food marketplace", SHOP, lambda setup, instance: Story(setup, instance).tell(), port)


def serve_api(port: int) -> None:
    """Serves an API and a repair's webhook on the `port` until Ctrl-C, for the user's commands in the demo's folder."""
    require_free(port)
    home = load(StateDirectorySettings).consistencia_home / API
    with file_lock(home.parent, home.name, wait=timedelta(0)):
        start_afresh(home)
        url = f"http://127.0.0.1:{port}"
        write_project(home, url)
        with http_server(Bureau(home), port) as server, suppress(KeyboardInterrupt):
            say(
                f"A made-up API at {url} has {REPORTS:,} credit reports. Their copy, syntage.buro, has lost"
                f" {len(LOST)}."
            )
            say("Leave this running, and stop it with Ctrl-C. In another terminal:", "bold")
            say(f"  cd {shlex.quote(str(home))}")
            say("  cat consistencia.yaml")
            for command in ("run buro", "reprocess", "tick", "status"):
                say(f"  {_own_command()} {command}")
            sys.stdout.flush()
            server.serve_forever()


def _show(what: str, folder: str, tell: Callable[[Setup, dg.DagsterInstance], Iterator[str]], port: int | None) -> None:
    """Prints the lines that `tell` yields as it runs the story in that folder, and then serves the UI."""
    if port:
        require_free(port)
    home = load(StateDirectorySettings).consistencia_home / folder
    settings, project = demo_configuration(home)
    with file_lock(home.parent, home.name, wait=timedelta(0)):
        start_afresh(home)
        say(f"A made-up {what}, in {home}")
        with open_instance(settings) as instance:
            for line in tell(Setup(settings, project, project.connect), instance):
                say(line, "" if line.startswith(" ") else "bold")
    say("The commands that the UI suggests work on this demo, in its folder. For example:", "bold")
    say(f"  cd {shlex.quote(str(home))} && {_own_command()} status")
    if port:
        serve_demo(home, port)


def _own_command() -> str:
    """How to start consistencia from any folder. After `make demo` it is not on the PATH."""
    script = Path(sys.executable).with_name("consistencia")
    return "consistencia" if shutil.which("consistencia") or not script.exists() else shlex.quote(str(script))
