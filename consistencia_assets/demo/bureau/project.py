"""The folder of the API's demo, which has a consistencia.yaml and a .env as a user's own project would."""

import shutil
from pathlib import Path

from dotenv import dotenv_values

from consistencia_assets.core.settings import Settings, settings_from
from consistencia_assets.demo.bureau.stand_ins import KEY
from consistencia_assets.project.building import project_of
from consistencia_assets.project.project import Project
from consistencia_assets.project.yaml_file import read_declaration

_DECLARATION = "consistencia.yaml"


def write_project(home: Path, url: str) -> None:
    """Writes the declaration and its settings, for stand-ins that are served at the URL."""
    shutil.copy(Path(__file__).with_name(_DECLARATION), home)
    settings = f"BURO_URL={url}\nBURO_KEY={KEY}\nREPAIR_URL={url}/repair\nREPROCESS_APPLY=true\nPERSISTENCE_DAYS=1\n"
    (home / ".env").write_text(settings, encoding="utf-8")


def bureau_configuration(home: Path) -> tuple[Settings, Project]:
    """The settings and the project in that folder. The environment is ignored, so no real system is reached."""
    values = {name: value for name, value in dotenv_values(home / ".env").items() if value}
    own = {name.lower(): values.pop(name) for name in ("REPROCESS_APPLY", "PERSISTENCE_DAYS") if name in values}
    settings = settings_from(consistencia_home=home, min_free_disk=10**8, named=values, **own)
    project = project_of(read_declaration(home / _DECLARATION), settings, home)
    return project.complete(settings), project
