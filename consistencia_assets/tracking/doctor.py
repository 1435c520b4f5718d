"""Tries what every run needs. It changes nothing, and sends only a test alert, if asked."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Literal

from consistencia_assets.core.errors import ConsistenciaError, Refused, full_text
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.notifications import channels
from consistencia_assets.tracking.layers.declared import DeclaredLayer
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.ledgers import LEDGERS, in_report
from consistencia_assets.warehouse.adoption import inspect
from consistencia_assets.warehouse.files import require_free_disk


@dataclass(frozen=True)
class Diagnosis:
    subject: str
    verdict: Literal["ok", "warning", "FAILED"]
    # What was found or, if it is not well, the cause and its remedy.
    text: str


class DoctorWarning(Exception):
    """Worth knowing, but no run that has been set up would fail for it."""


def diagnose(subject: str, diagnostic: Callable[[], str], settings: Settings) -> Diagnosis:
    try:
        return Diagnosis(subject, "ok", diagnostic())
    except DoctorWarning as warning:
        return Diagnosis(subject, "warning", str(warning))
    except (ConsistenciaError, OSError) as error:
        return Diagnosis(subject, "FAILED", settings.redact(full_text(error)))


def disk(systems: Systems) -> str:
    require_free_disk(systems.settings)
    return f"{systems.settings.consistencia_home} has room."


def report(systems: Systems, layers: Sequence[Layer]) -> str:
    found = inspect(systems, [*(schema for layer in layers for schema in layer.report.tables.values()), *LEDGERS])
    existing = {schema: columns for schema, columns in found.items() if columns}
    for schema, columns in existing.items():
        systems.warehouse.require_appendable(in_report(systems.settings, schema), columns[0].name)
    systems.warehouse.require_creatable()
    return (
        f"Tables can be created in {systems.settings.report_dataset}, and the {len(existing)} there can take our rows."
    )


def alerts(systems: Systems, send: bool) -> str:
    if not systems.settings.alert_urls:
        if send:
            raise Refused("ALERT_URLS is not set, so there is nowhere to send a test alert.")
        raise DoctorWarning("ALERT_URLS is not set, so nobody is told: alerts show only in the sensor's log.")
    found = channels(systems.settings)
    if invalid := [channel.name for channel in found if not channel.is_valid] or (not found and ["ALERT_URLS"]):
        raise Refused(f"Apprise does not understand {', '.join(invalid)}. A webhook is written jsons://HOST/PATH.")
    if not send:
        return f"Apprise understands all {len(found)} URL(s). Add --alert to send a test."
    title, body = "consistencia: a test alert", "`consistencia doctor --alert` sent this. Nothing is wrong."
    if failed := [channel.name for channel in found if not channel.send(title, body, "info")]:
        raise Refused(f"The test alert could not be delivered to {', '.join(failed)}.")
    return f"A test alert was delivered to all {len(found)} URL(s)."


def heartbeat(systems: Systems) -> str:
    if not systems.settings.heartbeat_url:
        raise DoctorWarning("HEARTBEAT_URL is not set, so nobody would hear of a dead daemon or job.")
    return "HEARTBEAT_URL is set. It was not pinged."


def comparison(systems: Systems, layer: DeclaredLayer) -> str:
    plan, size = layer.rehearse(systems)
    compared, left_out = len(plan.columns.compared), len(plan.columns.left_out)
    told = f"Both sides can be read, and {compared:,} of their {compared + left_out:,} columns would be compared."
    return f"{told} Reading the warehouse's side would bill {size / 1e9:,.1f} GB, up to twice." if size else told
