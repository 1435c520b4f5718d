"""The Dagster instance that the command line and the UI share."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import timedelta
from importlib.resources import files
from pathlib import Path

import dagster as dg
from dagster._core.instance.ref import InstanceRef
from sqlalchemy.exc import OperationalError

from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.core.locks import turn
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
    """Creates it on first use. A DAGSTER_HOME that has its own dagster.yaml keeps it."""
    home = dagster_home(settings)
    config = home / "dagster.yaml"
    ours = files(__package__).joinpath("dagster.yaml").read_bytes()
    try:
        # Two processes must not create its databases at once.
        with turn(settings.consistencia_home, "dagster", wait=timedelta(minutes=5)):
            home.mkdir(parents=True, exist_ok=True)
            if not config.exists() or (settings.dagster_home is None and config.read_bytes() != ours):
                config.write_bytes(ours)
            instance = dg.DagsterInstance.from_ref(InstanceRef.from_dir(str(home), overrides=_UNCAPTURED))
        with instance:
            yield instance
    except OperationalError as error:
        cause = str(error.orig).partition("\n")[0]
        raise ConsistenciaError(f"The Dagster instance in {home} failed: {cause}. Is the disk full?") from None
