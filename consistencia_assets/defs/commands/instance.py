"""The Dagster instance that the command line and the UI share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib.resources import files
from pathlib import Path

import dagster as dg
import yaml
from dagster._core.instance.ref import InstanceRef
from sqlalchemy.exc import OperationalError

from consistencia_assets.core.errors import ConsistenciaError, Refused
from consistencia_assets.core.foreign import foreign, kind_of
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.settings import Settings

# Capturing a run's output would take the terminal away from the progress bar.
_UNCAPTURED = {
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}


# The code location's name, however Dagster is started. A job's page lists only its location's runs.
LOCATION = "consistencia"


def dagster_home(settings: Settings) -> Path:
    return settings.dagster_home or settings.consistencia_home / "dagster"


@contextmanager
def open_instance(settings: Settings) -> Iterator[dg.DagsterInstance]:
    """Creates it on first use. Only the instance in the home gets our dagster.yaml, and never over another."""
    home = dagster_home(settings)
    config = home / "dagster.yaml"
    ours = files(__package__).joinpath("dagster.yaml").read_bytes()
    heading = ours.splitlines()[0]
    try:
        # Two processes must not create its databases at once.
        with file_lock(settings.consistencia_home, "dagster", wait=timedelta(minutes=5)):
            home.mkdir(parents=True, exist_ok=True)
            present = config.read_bytes() if config.exists() else heading
            if not settings.dagster_home and present != ours and present.startswith(heading):
                config.write_bytes(ours)
            instance = _load(home)
        with instance:
            yield instance
    except OperationalError as error:
        cause = foreign(str(error.orig).partition("\n")[0], kind_of(error))
        raise ConsistenciaError(f"The Dagster instance in {home} failed: {cause}. Is the disk full?") from None


def _load(home: Path) -> dg.DagsterInstance:
    try:
        return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=_UNCAPTURED))
    except (dg.DagsterError, yaml.YAMLError, ImportError) as error:
        # Its message may quote the file, and with it a password.
        kind = type(error).__name__
        raise Refused(
            f"Dagster cannot use {home / 'dagster.yaml'} ({kind}). `dagster instance info` says why."
        ) from None


def check_instance(settings: Settings) -> str:
    """Fails as opening it would. One that has no dagster.yaml yet is not created."""
    home = dagster_home(settings)
    if (home / "dagster.yaml").exists():
        with open_instance(settings):
            return f"The instance in {home} opens."
    nearest = next(folder for folder in (home, *home.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise Refused(f"No instance can be kept in {home}, since {nearest} cannot be written. Check DAGSTER_HOME.")
    return f"{home} can hold an instance."
