"""Where alerts meet the Dagster instance."""

from datetime import timedelta

import dagster as dg

from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.alerts.format_1 import migrated
from consistencia_assets.tracking.alerts.sending import Alerted, Occasion, send_alerts

_FORMAT_1_KEY = "consistencia/alerts"


def alert(instance: dg.DagsterInstance, systems: Systems, occasion: Occasion, wait: timedelta) -> Alerted:
    """What the instance remembers from format 1 moves to the ledger."""
    stored = instance.daemon_cursor_storage.get_cursor_values({_FORMAT_1_KEY}).get(_FORMAT_1_KEY)
    done = send_alerts(systems, occasion, migrated(stored) if stored else {}, wait)
    if stored and done.is_saved:
        instance.daemon_cursor_storage.set_cursor_values({_FORMAT_1_KEY: ""})
    return done


def undelivered(done: Alerted) -> str:
    return f"An alert could not be delivered to {', '.join(done.failed)}. Later runs, ticks and the sensor try again."
