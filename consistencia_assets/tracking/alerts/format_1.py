"""A migration. Format 1 remembered its alerts in the Dagster instance, and this moves that memory to the ledger."""

import hashlib
import json
from collections import defaultdict
from contextlib import suppress
from datetime import timedelta
from pathlib import Path

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.alerts.ledger import AlertLedger, State, alerts_lock, local_copy
from consistencia_assets.tracking.alerts.memory import AlertMemory
from consistencia_assets.tracking.alerts.outbox import Outbox

# From the name of a field in format 1 to its name in AlertMemory.
_FIELDS = {
    "failures": "failure",
    "rfcs_not_compared": "rfcs_not_compared",
    "gap_counts": "gap_counts",
    "awaited": "awaited",
}


def migration_marker(settings: Settings, dagster_home: Path) -> Path:
    """The file that exists once that Dagster instance has been searched for format 1's alerts.

    Each instance has its own, because a daemon and a command may share a state directory and use different instances.
    """
    instance = hashlib.sha256(bytes(dagster_home.resolve())).hexdigest()[:12]
    return local_copy(settings).with_suffix(f".migrated-{instance}")


def migrate(systems: Systems, stored: str, wait: timedelta) -> bool:
    """Adds format 1's JSON to the ledger of alerts. A subject that the ledger already knows keeps its later state.

    Returns whether the warehouse now has it, so that the original can be erased. If not, it is in the local copy,
    from which a later alert saves it. `wait` is how long to wait for another process that is alerting.
    """
    with alerts_lock(systems.settings, wait):
        ledger = AlertLedger(systems)
        with suppress(SystemFault):
            ledger.read()
        for subject, state in _states(stored).items():
            ledger.states.setdefault(subject, state)
        ledger.save(sent={})
    return ledger.is_saved


def _states(stored: str) -> dict[str, State]:
    """Converts format 1's JSON to a state for each subject, which is a layer or a job.

    Format 1 kept what it had reported under `said`, by field and then by subject. It had one outbox of undelivered
    messages for all subjects, which goes to a subject of its own, "alerts".
    """
    old = json.loads(stored)
    fields: dict[str, dict[str, object]] = defaultdict(dict)
    for layer in old["said"]["stale"]:
        fields[layer]["stale"] = True
    for old_name, name in _FIELDS.items():
        for subject, value in old["said"][old_name].items():
            fields[subject][name] = value
    states = {
        subject: State(memory=AlertMemory.model_validate(own), is_unsaved=True) for subject, own in fields.items()
    }
    return states | {"alerts": State(outbox=Outbox.model_validate(old["outbox"]), is_unsaved=True)}
