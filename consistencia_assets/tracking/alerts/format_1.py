"""Format 1 kept what had been said in the Dagster instance, for all layers together."""

import json
from collections import defaultdict

from consistencia_assets.tracking.alerts.ledger import State
from consistencia_assets.tracking.alerts.outbox import Outbox
from consistencia_assets.tracking.alerts.said import Said

_FIELDS = {"failures": "failure", **{name: name for name in ("rfcs_not_compared", "gap_counts", "awaited")}}


def migrated(stored: str) -> dict[str, State]:
    old = json.loads(stored)
    said: dict[str, dict[str, object]] = defaultdict(dict, {layer: {"stale": True} for layer in old["said"]["stale"]})
    for name, field in _FIELDS.items():
        for subject, value in old["said"][name].items():
            said[subject][field] = value
    states = {subject: State(said=Said.model_validate(fields), is_unsaved=True) for subject, fields in said.items()}
    return states | {"alerts": State(outbox=Outbox.model_validate(old["outbox"]), is_unsaved=True)}
