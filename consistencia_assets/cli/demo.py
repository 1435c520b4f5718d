"""The command `demo`, which runs a made-up story in a folder of its own and then opens the Dagster UI on it."""

import os
import shutil
from collections.abc import Callable, Iterator
from datetime import timedelta
from pathlib import Path

import dagster as dg

from consistencia_assets.cli.printing import say
from consistencia_assets.cli.ui import require_free, serve
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.settings import Settings, StateDirectorySettings, load
from consistencia_assets.defs.commands.instance import open_instance
from consistencia_assets.demo.shop.project import shop_setup
from consistencia_assets.demo.shop.story import Story
from consistencia_assets.demo.week import END, Week
from consistencia_assets.demo.world import demo_settings

# Only a folder that has this file is deleted when a demo starts again.
_MARKER_FILE = "made-by-consistencia-demo"


def show_week(port: int | None) -> None:
    """Shows the week of invoices. The UI opens on the `port`, or not at all if that is None."""
    settings = demo_settings(load(StateDirectorySettings).consistencia_home / "demo", END)
    _show("week", settings, lambda instance: Week(settings.consistencia_home, instance).tell(), "demo", port)


def show_shop(port: int | None) -> None:
    """Shows the shop's feeds. The UI opens on the `port`, or not at all if that is None."""
    setup = shop_setup(load(StateDirectorySettings).consistencia_home / "demo-shop")
    _show("food marketplace", setup.settings, lambda instance: Story(setup, instance).tell(), "demo.shop", port)


def _show(
    what: str, settings: Settings, tell: Callable[[dg.DagsterInstance], Iterator[str]], package: str, port: int | None
) -> None:
    """Prints the lines that `tell` yields as it runs the story, and then serves the definitions in `package`."""
    if port:
        require_free(port)
    home = settings.consistencia_home
    with file_lock(home.parent, home.name, wait=timedelta(0)):
        start_afresh(home)
        say(f"A made-up {what}, in {home}")
        with open_instance(settings) as instance:
            for line in tell(instance):
                say(line, "" if line.startswith(" ") else "bold")
    if port:
        environment = {**os.environ, "CONSISTENCIA_HOME": str(home)}
        serve(f"consistencia_assets.{package}.definitions", settings, port, environment)


def start_afresh(home: Path) -> None:
    """Makes `home` an empty folder for a demo. It refuses to delete files that no demo made."""
    if (home / _MARKER_FILE).exists():
        shutil.rmtree(home)
    elif home.exists() and any(home.iterdir()):
        raise Refused(f"{home} has files that the demo did not make. Move them, or set CONSISTENCIA_HOME.")
    home.mkdir(parents=True, exist_ok=True)
    (home / _MARKER_FILE).touch()
