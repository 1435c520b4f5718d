"""Sends alerts from inside Dagster, whose instance may hold what an earlier release remembered of its alerts."""

from contextlib import suppress
from datetime import timedelta

import dagster as dg

from consistencia_assets.defs.commands.instance import dagster_home
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.alerts.format_1 import migrate, migration_marker
from consistencia_assets.tracking.alerts.sending import Alerted, Occasion, send_alerts

_FORMAT_1_KEY = "consistencia/alerts"


def alert(instance: dg.DagsterInstance, systems: Systems, occasion: Occasion, wait: timedelta) -> Alerted:
    """Calls `send_alerts`. The first time for this instance, it migrates format 1's alerts before that."""
    marker = migration_marker(systems.settings, dagster_home(systems.settings))
    if not marker.exists():
        _migrate_format_1(instance, systems, wait)
        # On a full disk the alert must still go out. The instance is then searched again next time.
        with suppress(OSError):
            marker.touch()
    return send_alerts(systems, occasion, wait)


def _migrate_format_1(instance: dg.DagsterInstance, systems: Systems, wait: timedelta) -> None:
    """Moves what format 1 remembered of its alerts, if anything, from the Dagster instance to the ledger of alerts."""
    storage = instance.daemon_cursor_storage
    stored = storage.get_cursor_values({_FORMAT_1_KEY}).get(_FORMAT_1_KEY)
    if stored and migrate(systems, stored, wait):
        storage.set_cursor_values({_FORMAT_1_KEY: ""})


def describe_failed_delivery(done: Alerted) -> str:
    """The sentence for the log or the terminal when some of the alerts' URLs did not take a message."""
    return f"An alert could not be delivered to {', '.join(done.failed)}. Later runs, ticks and the sensor try again."
