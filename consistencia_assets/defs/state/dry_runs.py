"""Keeps a layer's check on gaps failed after a dry run has found differences.

A dry run writes nothing to the ledgers, so the Dagster instance keeps its result. That stands until the layer's next
current run, or until another dry run of the same scope replaces it or finds nothing.
"""

import hashlib
import json
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import dagster as dg

from consistencia_assets.core.run import Run
from consistencia_assets.defs.state.pages import as_evaluation
from consistencia_assets.tracking.health import Health

_KEY = "consistencia/dry_runs"


@dataclass(frozen=True)
class DryRun:
    """What one dry run made of its layer's check on gaps."""

    run: Run
    # None means that it judged every key, and found nothing.
    failed: dg.AssetCheckResult | None

    @property
    def scope(self) -> str:
        """A digest, since groups may be values from the user's data. All current windows count as the same one."""
        window = None if self.run.is_current else self.run.window
        return hashlib.sha256(repr((sorted(self.run.groups), window)).encode()).hexdigest()[:16]


@dataclass(frozen=True)
class DryRuns:
    """The dry runs whose findings stand."""

    instance: dg.DagsterInstance
    # By the name of each layer, the id of its latest current run.
    current_runs: dict[str, str]
    # The oldest comes first. Each has its `layer` and `scope`, the current run that it came `after`, and its `result`.
    standing: list[dict[str, str]]

    @classmethod
    def of(cls, instance: dg.DagsterInstance, found: Health) -> Self:
        runs = {health.layer.name: health.last_run.run_id for health in found.layers if health.last_run}
        stored = json.loads(instance.daemon_cursor_storage.get_cursor_values({_KEY}).get(_KEY, "[]"))
        return cls(instance, runs, [one for one in stored if one["after"] == runs.get(one["layer"], "")])

    @property
    def layers(self) -> list[str]:
        return sorted({one["layer"] for one in self.standing})

    def note(self, layer: str, asset: dg.AssetKey, dry_run: DryRun) -> None:
        """Stores the dry run in place of any of its scope. `asset` has the layer's checks."""
        self.standing[:] = [one for one in self.standing if (one["layer"], one["scope"]) != (layer, dry_run.scope)]
        if dry_run.failed:
            after, result = self.current_runs.get(layer, ""), dg.serialize_value(as_evaluation(asset, dry_run.failed))
            self.standing.append({"layer": layer, "scope": dry_run.scope, "after": after, "result": result})
        self.instance.daemon_cursor_storage.set_cursor_values({_KEY: json.dumps(self.standing)})

    def added_to(self, layer: str, results: Sequence[dg.AssetCheckResult]) -> list[dg.AssetCheckResult]:
        """The results of the layer's checks, with what its latest standing dry run found."""
        stored = [one["result"] for one in self.standing if one["layer"] == layer]
        if not stored:
            return list(results)
        found = dg.deserialize_value(stored[-1], dg.AssetCheckEvaluation)

        def with_it(result: dg.AssetCheckResult) -> dg.AssetCheckResult:
            if not result.passed:
                return result._replace(description=f"{result.description} {found.description}")
            return result._replace(
                passed=False, severity=found.severity, description=found.description, metadata=found.metadata
            )

        return [with_it(result) if result.check_name == found.check_name else result for result in results]
