"""The folders that the demos leave, and when a command works on one of them in place of the user's own systems."""

import shutil
from pathlib import Path

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings, StateDirectorySettings, load, load_leniently
from consistencia_assets.demo.marker import MARKER_FILE
from consistencia_assets.project.loading import DEFAULT_FILE
from consistencia_assets.project.project import Project

# The names of the demos' folders, in the state directory.
INVOICES, SHOP, API = "demo", "demo-shop", "demo-api"


def start_afresh(home: Path) -> None:
    """Makes `home` an empty folder for a demo. It refuses to delete files that no demo made."""
    if (home / MARKER_FILE).exists():
        shutil.rmtree(home)
    elif home.exists() and any(home.iterdir()):
        raise Refused(f"{home} has files that the demo did not make. Move them, or set CONSISTENCIA_HOME.")
    home.mkdir(parents=True, exist_ok=True)
    (home / MARKER_FILE).touch()


def demo_in_use() -> Path | None:
    """The folder of the demo that a command is to work on, or None if it is to work on the user's own systems.

    That is the working folder or CONSISTENCIA_HOME, if a demo made it. It is also the demo that was last started from
    here, but only while the user has set up nothing that a command could work on.
    """
    if (Path.cwd() / MARKER_FILE).exists():
        return Path.cwd()
    settings, complaints = load_leniently(Settings)
    home = (settings or load(StateDirectorySettings)).consistencia_home
    if (home / MARKER_FILE).exists():
        return home
    markers = [marker for name in (INVOICES, SHOP, API) if (marker := home / name / MARKER_FILE).exists()]
    if not markers or complaints or not settings or _has_own_setup(settings):
        return None
    return max(markers, key=lambda marker: marker.stat().st_mtime).parent


def _has_own_setup(settings: Settings) -> bool:
    named = (settings.gcp_project_id, settings.duckdb_path, settings.elk_host, settings.syntage_api_key)
    files = (DEFAULT_FILE, DEFAULT_FILE.with_suffix(".yml"), settings.consistencia_home / "warehouse.duckdb")
    return bool(any(named) or settings.consistencia_config or any(path.exists() for path in files))


def demo_configuration(home: Path) -> tuple[Settings, Project]:
    """The settings and the project of the demo that left this folder."""
    # These are imported only now, so that a command on the user's own systems does not load the simulations.
    if home.name == SHOP:
        from consistencia_assets.demo.shop.project import shop_configuration

        return shop_configuration(home)
    if home.name == API:
        from consistencia_assets.demo.bureau.project import bureau_configuration

        return bureau_configuration(home)
    from consistencia_assets.demo.world import week_configuration

    return week_configuration(home)
