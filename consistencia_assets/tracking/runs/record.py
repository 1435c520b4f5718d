"""A row of the ledger of runs."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from consistencia_assets.core.errors import DOCTOR, System, SystemFault, describe, remedy_for
from consistencia_assets.core.foreign import SEE_STATUS, in_full, with_pointer
from consistencia_assets.core.run import Run
from consistencia_assets.core.settings import Settings
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.tracking.ledgers import RUNS
from consistencia_assets.warehouse.interface import Insert, Row
from consistencia_assets.warehouse.publishing import insert

# A feed's load proves nothing, and there are many. One has a row only if it fails, ends a failure or quarantines,
# or if its feed has a frequency.
LOAD_MODE = "feed-load"
# What a feed did to its copy that someone should hear of. The row is written in the same transaction as the change.
CHANGE_MODE = "feed-change"
# A job such as a repair has a row only to keep the whole text of a failure.
JOB_MODE = "job"


class Cause(BaseModel, frozen=True):
    """Why a run failed or found gaps."""

    text: str
    # What someone on call does about it, as a clause such as "start the pipeline".
    remedy: str | None = None


class Notice(BaseModel, frozen=True):
    """Something that is alerted once. It holds our own words, counts and the names of columns, and never a value."""

    # Follows the name of the layer.
    headline: str
    type: Literal["failure", "warning", "success"] = "warning"
    details: tuple[str, ...] = ()
    # What someone on call does about it, as a clause or a command.
    step: str | None = None


class Details(BaseModel):
    """What a run was the first to see, which the tables alone would not tell later."""

    # source, error, safe_error and records.
    newly_quarantined: list[Row] = []
    # rfc, estado, error and was_compared: whether the current run before it could compare that RFC.
    # A row with `is_news` is worth an alert even if it could not. One that `is_acknowledged` has no estado or error.
    not_compared: list[Row] = []
    # Of a comparison. Such a row is a finding, though it cannot be a gap.
    rows_without_a_key: int = 0
    # Of a feed's load.
    ends_a_failure: bool = False
    notices: list[Notice] = []
    # Where the layer can tell what is behind its findings.
    cause_of_gaps: Cause | None = None
    # Of a run that failed: what someone on call does before running it again.
    remedy: str | None = None
    # Of a run that failed: its error in our own words. Formats 1 and 2 stored only the whole text.
    safe_error: str | None = None


class RunRecord(BaseModel):
    run_id: str
    run_at: datetime
    layer: str
    mode: str
    actual: bool
    window_lower: datetime | None
    window_end: datetime | None
    resultado: Literal["completo", "incompleto", "repetido", "cargado", "fallido"]
    completo: bool = False
    report_run_id: str | None = None
    answered: set[System] = set()
    failed_system: System | None = None
    # It may quote data, so it is only for the terminal.
    whole_error: str | None = Field(default=None, alias="error")
    details: Details = Details()
    recorded_at: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def of(cls, layer: str, run: Run, **ending: Any) -> Self:
        window = {"window_lower": run.window.lower, "window_end": run.window.end}
        known = {"run_id": run.id, "run_at": run.run_at, "mode": run.mode, "actual": run.is_current}
        return cls(layer=layer, **{**known, **window, **ending})

    @classmethod
    def from_row(cls, row: Row) -> Self:
        answered = set(filter(None, row["answered"].split(",")))
        return cls(**{**row, "answered": answered, "details": Details.model_validate_json(row["details"])})

    def failed_with(self, error: Exception, settings: Settings) -> Self:
        system, message = error.system if isinstance(error, SystemFault) else None, describe(error)
        ending = {
            "whole_error": settings.redact(in_full(message)),
            "failed_system": system,
            "answered": self.answered - {system},
            "details": Details(remedy=remedy_for(error), safe_error=settings.redact(with_pointer(message))),
            "recorded_at": datetime.now(UTC),
        }
        return self.model_copy(update=ending)

    @property
    def error(self) -> str | None:
        """Why it failed, in words that may go to an alert or to Dagster."""
        if not self.failed:
            return None
        where = f" in {self.failed_system}" if self.failed_system else ""
        return self.details.safe_error or f"An earlier release recorded an error{where}. {SEE_STATUS}"

    @property
    def failed(self) -> bool:
        return self.resultado == "fallido"

    @property
    def cause(self) -> Cause:
        """Of a run that failed. Format 2 stored no remedy, but it did store which system had failed."""
        return Cause(text=str(self.error), remedy=self.details.remedy or (self.failed_system and DOCTOR))

    @property
    def is_a_load(self) -> bool:
        return self.mode == LOAD_MODE

    @property
    def attempt(self) -> tuple[str, str, bool]:
        """What it is the record of. One Dagster run may both load a feed and prove it."""
        return self.run_id, self.layer, self.is_a_load

    def row(self) -> Row:
        stored = {"answered": ",".join(sorted(self.answered)), "details": self.details.model_dump_json()}
        return self.model_dump(by_alias=True) | stored


def run_insert(work: WorkArea, records: Sequence[RunRecord]) -> Insert:
    """They travel as a parameter, which spares BigQuery a load job."""
    rows = [json.dumps(record.row(), default=datetime.isoformat) for record in records]
    values = ", ".join(f"JSON_VALUE(record, '$.{name}') AS {name}" for name in RUNS.names)
    recorded = Sql(f"(SELECT {values} FROM UNNEST(@run_records) AS record)", parameters={"run_records": rows})
    return insert(work.naming(recorded_runs=recorded), "recorded_runs", RUNS)


def total(rows: Sequence[Row], count: str) -> int:
    return sum(row[count] for row in rows)
