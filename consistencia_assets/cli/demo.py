"""`consistencia demo`."""

import os
import shutil
from datetime import timedelta
from pathlib import Path

from consistencia_assets.cli.printing import say
from consistencia_assets.cli.ui import require_free, serve
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.settings import HomeSettings, load
from consistencia_assets.defs.instance import open_instance
from consistencia_assets.demo.week import END, Week
from consistencia_assets.demo.world import demo_settings

_MARK = "made-by-consistencia-demo"


def show_demo(port: int | None) -> None:
    if port:
        require_free(port)
    parent = load(HomeSettings).consistencia_home
    settings = demo_settings(parent / "demo", END)
    home = settings.consistencia_home
    with file_lock(parent, "demo", wait=timedelta(0)):
        start_afresh(home)
        say(f"A made-up week, in {home}")
        with open_instance(settings) as instance:
            for line in Week(home, instance).tell():
                say(line, "" if line.startswith(" ") else "bold")
    if port:
        serve("consistencia_assets.demo.definitions", settings, port, {**os.environ, "CONSISTENCIA_HOME": str(home)})


def start_afresh(home: Path) -> None:
    if (home / _MARK).exists():
        shutil.rmtree(home)
    elif home.exists() and any(home.iterdir()):
        raise Refused(f"{home} has files that the demo did not make. Move them, or set CONSISTENCIA_HOME.")
    home.mkdir(parents=True, exist_ok=True)
    (home / _MARK).touch()
