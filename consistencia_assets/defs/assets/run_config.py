"""How a reading starts in a run, and reaches the steps after its first."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import date

import dagster as dg
from pydantic import Field, TypeAdapter

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.options import parse_option
from consistencia_assets.core.run import Request, Run
from consistencia_assets.core.times import parse_time
from consistencia_assets.invoices.keys import typed_rfcs

_READING = TypeAdapter(Run)


class ComparisonConfig(dg.Config):
    from_time: str = Field(default="", description="Backfill from then, as 2026-07-27T14:30 in Mexico City.")
    to_time: str = Field(default="", description="Backfill up to this time, excluded.")
    dry_run: bool = Field(default=False, description="Find, but leave the report untouched.")

    def request(self, partitions: tuple[date, date] | None) -> Request:
        start, end = parse_option("--from", parse_time, self.from_time), parse_option("--to", parse_time, self.to_time)
        return Request(partitions, start=start, end=end, dry_run=self.dry_run)


class ReadingConfig(ComparisonConfig):
    now: bool = Field(default=False, description="Put the present in place of the scheduled time.")
    rfcs: list[str] = Field(default=[], description="Only these RFCs, as [AAA010101AA1]: a spot check.")
    full: bool = Field(default=False, description="Of ingestion: list the whole index, and use no kept listing.")

    def request(self, partitions: tuple[date, date] | None) -> Request:
        groups = parse_option("--rfc", typed_rfcs, self.rfcs) or ()
        return replace(super().request(partitions), now=self.now, groups=groups, full=self.full)


def partitions_of(context: dg.AssetExecutionContext) -> tuple[date, date] | None:
    if not (context.has_partition_key or context.has_partition_key_range):
        return None
    keys = context.partition_key_range
    return date.fromisoformat(keys.start), date.fromisoformat(keys.end)


def reading_metadata(run: Run) -> dict[str, dg.JsonMetadataValue]:
    return {"reading": dg.MetadataValue.json(_READING.dump_python(run, mode="json"))}


def reading_in(record: dg.EventLogRecord | None) -> Run | None:
    """None also for a materialization that a person reported by hand."""
    materialization = record and record.asset_materialization
    if not materialization or "reading" not in materialization.metadata:
        return None
    return _READING.validate_python(materialization.metadata["reading"].value)


def reading_of(context: dg.AssetExecutionContext, upstream: Sequence[dg.AssetKey]) -> Run:
    """The one reading that the upstream assets last took part in, for the run's partitions."""
    partitions = partitions_of(context)
    keys = [partitions[1].isoformat()] if partitions else None
    readings = set()
    for key in upstream:
        found = context.instance.fetch_materializations(dg.AssetRecordsFilter(key, keys), limit=1).records
        if not (run := reading_in(next(iter(found), None))):
            raise BadRequest(f"{key.to_user_string()} has no reading for this partition. Run the whole layer.")
        readings.add(run)
    if len(readings) > 1:
        raise BadRequest("The snapshots belong to different readings, which never mix. Run the whole layer.")
    return readings.pop()
