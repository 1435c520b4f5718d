"""Opens the Dagster instance that the commands and the UI share."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib.resources import files
from pathlib import Path

import dagster as dg
import yaml
from dagster._core.instance.ref import InstanceRef
from sqlalchemy.exc import DatabaseError

from consistencia_assets.core.errors import ConsistenciaError, Refused
from consistencia_assets.core.foreign import foreign, kind_of
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.settings import Settings

# Dagster would capture a run's output as a compute log, which takes the terminal away from the progress bar.
_NO_COMPUTE_LOGS = {
    "compute_logs": {"module": "dagster._core.storage.noop_compute_log_manager", "class": "NoOpComputeLogManager"}
}


# The name of our code location, however Dagster is started. A command puts it on its run, because a job's page in the
# UI lists only the runs of the job's own location.
LOCATION = "consistencia"


def dagster_home(settings: Settings) -> Path:
    """The instance's folder: DAGSTER_HOME if the user has set it, and otherwise one in the state directory."""
    return settings.dagster_home or settings.consistencia_home / "dagster"


@contextmanager
def open_instance(settings: Settings) -> Iterator[dg.DagsterInstance]:
    """Opens the instance until the block ends, and creates it on first use."""
    home = dagster_home(settings)
    with _explaining_errors(home):
        # Two processes must not create its databases at once.
        with file_lock(settings.consistencia_home, "dagster", wait=timedelta(minutes=5)):
            home.mkdir(parents=True, exist_ok=True)
            if _needs_our_config(settings):
                (home / "dagster.yaml").write_bytes(_our_config())
            instance = _load(home)
        with instance:
            yield instance


@contextmanager
def _explaining_errors(home: Path) -> Iterator[None]:
    """Turns an error of the instance's databases into one of ours, which names the folder."""
    try:
        yield
    except DatabaseError as error:
        cause = foreign(str(error.orig).partition("\n")[0], kind_of(error))
        advice = "Is the disk full, or one of its files damaged?"
        raise ConsistenciaError(f"The Dagster instance in {home} failed: {cause}. {advice}") from None


def _our_config() -> bytes:
    return files(__package__).joinpath("dagster.yaml").read_bytes()


def _needs_our_config(settings: Settings) -> bool:
    """Whether the instance has no dagster.yaml yet, or an outdated one of ours. Ours are known by their first line."""
    # A DAGSTER_HOME that the user has set is theirs to configure.
    if settings.dagster_home:
        return False
    path, ours = dagster_home(settings) / "dagster.yaml", _our_config()
    if not path.exists():
        return True
    present = path.read_bytes()
    return present != ours and present.startswith(ours.splitlines()[0])


def _load(home: Path) -> dg.DagsterInstance:
    try:
        return dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=_NO_COMPUTE_LOGS))
    except (dg.DagsterError, yaml.YAMLError, ImportError) as error:
        # The error's message may quote the file, and with it a password, so only its class is shown.
        kind = type(error).__name__
        raise Refused(
            f"Dagster cannot use {home / 'dagster.yaml'} ({kind}). `dagster instance info` says why."
        ) from None


def check_instance(settings: Settings) -> str:
    """For `doctor`: returns a sentence if the instance is usable, and otherwise raises what opening it would.

    Since `doctor` changes nothing, this neither creates an instance nor rewrites its dagster.yaml.
    """
    home = dagster_home(settings)
    if (home / "dagster.yaml").exists():
        with _explaining_errors(home), _load(home):
            return f"The instance in {home} opens."
    nearest = next(folder for folder in (home, *home.parents) if folder.exists())
    if not (nearest.is_dir() and os.access(nearest, os.W_OK)):
        raise Refused(f"No instance can be kept in {home}, since {nearest} cannot be written. Check DAGSTER_HOME.")
    return f"{home} can hold an instance."
