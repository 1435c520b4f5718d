"""The configs with which a run starts, and how that `Run` reaches the steps after the first.

A step may be launched by itself, in a later Dagster run. So each step stores the `Run` in its materialization's
metadata, under the key "reading", and the next step reads it from there.

The config classes have comments in place of docstrings, because Dagster would show a docstring in the launchpad.
"""

from dataclasses import replace
from datetime import date
from functools import partial
from typing import Any, cast

import dagster as dg
from pydantic import Field, TypeAdapter

from consistencia_assets.core.options import parse_option
from consistencia_assets.core.run import Request, Run
from consistencia_assets.core.times import DEFAULT_TIMEZONE, parse_time
from consistencia_assets.core.window import ALL_TIME
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.invoices.keys import typed_rfcs
from consistencia_assets.tracking.layers.layer import Layer

_RUN_AS_JSON = TypeAdapter(Run)


# For a declared comparison.
class ComparisonConfig(dg.Config):
    from_time: str = Field(default="", description="Backfill from then, as 2026-07-27T14:30 in `timezone`.")
    to_time: str = Field(default="", description="Backfill up to this time, excluded.")
    dry_run: bool = Field(default=False, description="Find, but leave the report untouched.")

    def request(self, partitions: tuple[date, date] | None, timezone: str) -> Request:
        """Parses the fields into a Request for these partitions, which are the first and the last, or None."""
        parse = partial(parse_time, timezone=timezone)
        start, end = parse_option("--from", parse, self.from_time), parse_option("--to", parse, self.to_time)
        return Request(partitions, start=start, end=end, dry_run=self.dry_run)


# For a layer with snapshots. It has every option of `consistencia run` that is not only for feeds.
class LayerConfig(ComparisonConfig):
    now: bool = Field(default=False, description="Put the present in place of the scheduled time.")
    rfcs: list[str] = Field(default=[], description="Only these RFCs, as [AAA010101AA1]: a spot check.")
    full: bool = Field(default=False, description="Of ingestion: list the whole index, and use no kept listing.")

    def request(self, partitions: tuple[date, date] | None, timezone: str) -> Request:
        groups = parse_option("--rfc", typed_rfcs, self.rfcs) or ()
        return replace(super().request(partitions, timezone), now=self.now, groups=groups, full=self.full)


# For a feed's load.
class LoadConfig(dg.Config):
    accept_deletions: bool = Field(default=False, description="Go on though many of the source's rows are gone.")
    accept_source: bool = Field(default=False, description="Go on though the source is another table than before.")

    def applied_to(self, feed: Feed) -> Feed:
        """A copy of the feed that goes on in the cases which this config accepts, where it would otherwise stop."""
        return feed.accepting(deletions=self.accept_deletions, source=self.accept_source)


# For a feed's proof.
class ProofConfig(LoadConfig):
    dry_run: bool = Field(default=False, description="Only compare: load, mend and publish nothing.")

    def request(self, partitions: tuple[date, date] | None, timezone: str) -> Request:
        return Request(partitions, dry_run=self.dry_run)


def first_step_config(layer: Layer, config: LayerConfig) -> ComparisonConfig:
    """The part of the config that the layer's first step takes."""
    if layer.snapshots:
        return config
    return ComparisonConfig(from_time=config.from_time, to_time=config.to_time, dry_run=config.dry_run)


def partitions_of(context: dg.AssetExecutionContext) -> tuple[date, date] | None:
    """The first and the last date of the Dagster run's partitions, or None if it has none."""
    if not (context.has_partition_key or context.has_partition_key_range):
        return None
    keys = context.partition_key_range
    return date.fromisoformat(keys.start), date.fromisoformat(keys.end)


def metadata_for_later_steps(run: Run) -> dict[str, dg.JsonMetadataValue]:
    """The metadata that passes the run on to the steps downstream."""
    # The UI shows this too, where the bounds of ALL_TIME would read as real dates.
    left_out = {"window"} if run.window == ALL_TIME else set()
    return {"reading": dg.MetadataValue.json(_RUN_AS_JSON.dump_python(run, mode="json", exclude=left_out))}


def run_recorded_in(record: dg.EventLogRecord | None) -> Run | None:
    """The run in a materialization's metadata. None if it has none, as when a person reported it by hand."""
    materialization = record and record.asset_materialization
    if not materialization or "reading" not in materialization.metadata:
        return None
    # Releases before 0.3.0 recorded no time zone.
    recorded = cast(dict[str, Any], materialization.metadata["reading"].value)
    return _RUN_AS_JSON.validate_python({"timezone": DEFAULT_TIMEZONE, "window": ALL_TIME, **recorded})
