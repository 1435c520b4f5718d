"""Reads what the pages of assets show in a Dagster instance, and reports to it only what differs from that.

An asset's page shows its latest materialization, and each check's latest row. A run makes a row for each check that it
plans when it starts, and fills that row in later. So a run that began first and ends last would have its results hidden
by those of the other run. A result that belongs to no run always gets a new row, which is the remedy.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import dagster as dg

from consistencia_assets.defs.assets.versions import in_step_with
from consistencia_assets.defs.display.metadata import Metadata
from consistencia_assets.defs.runs.ownership import Context


@dataclass(frozen=True)
class Pages:
    """The assets' pages of one instance."""

    instance: dg.DagsterInstance
    # The latest step of the run that reports. A sensor has none, and its events belong to no run.
    context: Context | None = None

    def shown_checks(self, keys: Iterable[dg.AssetCheckKey]) -> dict[dg.AssetCheckKey, dg.AssetCheckEvaluation | None]:
        """The result that each check shows. None means that it shows none, as when a run has skipped it.

        A check that has never been planned or reported is left out, and so is one that another run is about to report.
        """
        rows = self.instance.event_log_storage.get_latest_asset_check_execution_by_key(list(keys))
        assets = self.instance.get_asset_records(list({key.asset_key for key in rows})) if rows else []
        latest = {asset.asset_entry.asset_key: asset.asset_entry.last_materialization_record for asset in assets}
        shown: dict[dg.AssetCheckKey, dg.AssetCheckEvaluation | None] = {}
        for key, row in rows.items():
            if row.status.value == "PLANNED":
                if not self._is_under_way_elsewhere(row.run_id):
                    shown[key] = None
                continue
            # Dagster hides a result that is older than its asset's latest materialization.
            materialized = latest.get(key.asset_key)
            target = row.evaluation and row.evaluation.target_materialization_data
            if not materialized or materialized.event_log_entry.run_id == row.run_id:
                is_visible = True
            elif target:
                is_visible = target.storage_id == materialized.storage_id
            else:
                is_visible = materialized.timestamp < row.create_timestamp
            shown[key] = row.evaluation if is_visible else None
        return shown

    def show_metadata(self, asset: dg.AssetKey, metadata: Metadata, upstream: Iterable[dg.AssetKey]) -> None:
        """Materializes the asset, which follows those `upstream`, unless its latest event has the same metadata."""
        wanted = dg.AssetMaterialization(asset, metadata=metadata, tags=in_step_with(upstream))
        event = self.instance.get_latest_materialization_event(asset)
        if not (event and event.asset_materialization and event.asset_materialization.metadata == wanted.metadata):
            self.report(wanted)

    def shown_metadata(self, asset: dg.AssetKey) -> Mapping[str, dg.MetadataValue[Any]]:
        """The metadata of the asset's latest materialization or observation. It is empty if there is neither."""
        fetches = (self.instance.fetch_materializations, self.instance.fetch_observations)
        records = [record for fetch in fetches for record in fetch(asset, 1).records]
        latest = max(records, key=lambda record: record.storage_id, default=None)
        event = latest and (latest.asset_materialization or latest.asset_observation)
        return event.metadata if event else {}

    def report(self, event: dg.AssetMaterialization | dg.AssetObservation) -> None:
        (self.context.log_event if self.context else self.instance.report_runless_asset_event)(event)

    def show_checks(self, asset: dg.AssetKey, results: Sequence[dg.AssetCheckResult], *, in_run: bool = True) -> None:
        """Reports each of these results that the asset's page does not show yet.

        Without `in_run`, the results that this run has reported stay as they are in the checks' history.
        """
        wanted = [as_evaluation(asset, result) for result in results]
        if self.context and in_run:
            for evaluation in (wanted := self._not_shown(wanted)):
                self.context.log_event(evaluation)  # type: ignore[arg-type]
        for evaluation in self._not_shown(wanted):
            self.instance.report_runless_asset_event(evaluation)

    def _not_shown(self, wanted: Sequence[dg.AssetCheckEvaluation]) -> list[dg.AssetCheckEvaluation]:
        shown = self.shown_checks(evaluation.asset_check_key for evaluation in wanted)
        return [evaluation for evaluation in wanted if not _is_same(shown.get(evaluation.asset_check_key), evaluation)]

    def _is_under_way_elsewhere(self, run_id: str) -> bool:
        if self.context and run_id == self.context.run.run_id:
            return False
        run = self.instance.get_run_by_id(run_id)
        return run is not None and not run.is_finished


def as_evaluation(asset: dg.AssetKey, result: dg.AssetCheckResult) -> dg.AssetCheckEvaluation:
    name, severity, text = str(result.check_name), result.severity, result.description
    return dg.AssetCheckEvaluation(asset, name, result.passed, result.metadata, severity=severity, description=text)


def _is_same(shown: dg.AssetCheckEvaluation | None, wanted: dg.AssetCheckEvaluation) -> bool:
    fields = ("passed", "severity", "description", "metadata")
    return shown is not None and all(getattr(shown, name) == getattr(wanted, name) for name in fields)
