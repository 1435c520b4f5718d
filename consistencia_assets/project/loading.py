"""Finds the declaration, consistencia.yaml, and loads the project from it."""

from pathlib import Path

from consistencia_assets.core.errors import Refused
from consistencia_assets.core.settings import Settings
from consistencia_assets.project.project import Project

DEFAULT_FILE = Path("consistencia.yaml")


def declaration_file(settings: Settings) -> Path | None:
    """The file in CONSISTENCIA_CONFIG, or else consistencia.yaml in the working folder.

    It returns None if the setting is not set and the working folder has no such file.
    """
    if settings.consistencia_config:
        if not settings.consistencia_config.is_file():
            raise Refused(f"There is no file {settings.consistencia_config}. Check CONSISTENCIA_CONFIG.")
        return settings.consistencia_config
    if not DEFAULT_FILE.exists() and (misnamed := DEFAULT_FILE.with_suffix(".yml")).exists():
        raise Refused(f"Rename {misnamed} to {DEFAULT_FILE}, or set CONSISTENCIA_CONFIG.")
    return DEFAULT_FILE.resolve() if DEFAULT_FILE.exists() else None


def load_project(settings: Settings) -> Project:
    """The project that the declaration describes. Without a declaration, it has only the built-in invoice layers."""
    if not (path := declaration_file(settings)):
        return Project()
    # These are imported only now, because Pydantic takes a tenth of a second to build the declaration's models.
    from consistencia_assets.project.building import project_of
    from consistencia_assets.project.yaml_file import read_declaration

    return project_of(read_declaration(path), settings, path.parent)
