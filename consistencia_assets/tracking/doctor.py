"""The checks of `consistencia doctor` that every project needs. They change nothing, and send at most a test alert.

A check here is a plain function, and not one of Dagster's. It returns a sentence that says what it found, or raises:
DoctorWarning for a warning, and otherwise an error.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from consistencia_assets.core.errors import ConsistenciaError, Refused, full_text
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.text import count_of
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.notifications import channels
from consistencia_assets.tracking.layers.diagnostic import DoctorWarning
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.ledgers import LEDGERS
from consistencia_assets.warehouse.files import require_free_disk


@dataclass(frozen=True)
class Diagnosis:
    """The result of one check, which `doctor` prints as a line."""

    subject: str
    verdict: Literal["ok", "warning", "FAILED"]
    # What the check found or, for a warning or a failure, the cause and its remedy.
    text: str


def diagnose(subject: str, diagnostic: Callable[[], str], settings: Settings) -> Diagnosis:
    """Runs one check, and turns what it returns or raises into a Diagnosis."""
    try:
        return Diagnosis(subject, "ok", diagnostic())
    except DoctorWarning as warning:
        return Diagnosis(subject, "warning", str(warning))
    except (ConsistenciaError, OSError) as error:
        return Diagnosis(subject, "FAILED", settings.redact(full_text(error)))


def check_disk(systems: Systems) -> str:
    """Checks that the state directory has at least MIN_FREE_DISK free."""
    require_free_disk(systems.settings)
    return f"{systems.settings.consistencia_home} has room."


def check_report(systems: Systems, layers: Sequence[Layer]) -> str:
    """Checks that tables can be created in REPORT_DATASET, and that those which exist can take our rows."""
    dataset = systems.report_dataset
    found = dataset.inspect([*(schema for layer in layers for schema in layer.report.tables.values()), *LEDGERS])
    existing = {schema: columns for schema, columns in found.items() if columns}
    for schema, columns in existing.items():
        systems.warehouse.require_appendable(dataset.table(schema), columns[0].name)
    systems.warehouse.require_creatable()
    if not existing:
        return f"The dataset {dataset.name} is writable. It has no report tables yet."
    return f"The dataset {dataset.name} is writable, and so are its report tables ({len(existing)})."


def check_alerts(systems: Systems, send: bool) -> str:
    """Checks that Apprise understands each of ALERT_URLS. With `send`, also delivers a test alert to each."""
    if not systems.settings.alert_urls:
        if send:
            raise Refused("ALERT_URLS is not set, so there is nowhere to send a test alert.")
        raise DoctorWarning("ALERT_URLS is not set, so nobody is told: alerts show only in the sensor's log.")
    found = channels(systems.settings)
    invalid = [channel.name for channel in found if not channel.is_valid] if found else ["ALERT_URLS"]
    if invalid:
        raise Refused(f"Apprise does not understand {', '.join(invalid)}. A webhook is written jsons://HOST/PATH.")
    if not send:
        return f"Apprise understands the {count_of(len(found), 'URL')}. Add --alert to send a test."
    title, body = "consistencia: a test alert", "`consistencia doctor --alert` sent this. Nothing is wrong."
    if failed := [channel.name for channel in found if not channel.send(title, body, "info")]:
        raise Refused(f"The test alert could not be delivered to {', '.join(failed)}.")
    return f"A test alert was delivered to {count_of(len(found), 'URL')}."


def check_heartbeat(systems: Systems) -> str:
    """Checks only that HEARTBEAT_URL is set. It sends no ping, which would tell the monitor that the product runs."""
    if not systems.settings.heartbeat_url:
        raise DoctorWarning("HEARTBEAT_URL is not set, so nobody would hear of a dead daemon or job.")
    return "HEARTBEAT_URL is set. It was not pinged."
