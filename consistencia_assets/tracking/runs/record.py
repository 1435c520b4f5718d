"""`RunRecord`, which is one row of the ledger of runs, and the insert that stores such rows."""

import json
from collections.abc import Sequence
from datetime import UTC, datetime
from typing import Any, Literal, Self

from pydantic import BaseModel, Field

from consistencia_assets.core.errors import DOCTOR, System, SystemFault, describe, remedy_for
from consistencia_assets.core.foreign import SEE_STATUS, in_full, with_pointer
from consistencia_assets.core.run import Run
from consistencia_assets.core.settings import Settings
from consistencia_assets.tracking.ledgers import RUNS
from consistencia_assets.warehouse.dataset import ReportDataset
from consistencia_assets.warehouse.interface import Insert, Row
from consistencia_assets.warehouse.sql import Fragment, sql

# These three are the modes of rows that record no comparison.
# A feed's load. Loads are many and prove nothing, so one gets a row only if it fails, ends a failure or quarantines
# something, or if its feed has a frequency of its own.
LOAD_MODE = "feed-load"
# A change that a feed made to its copy, and that needs an alert. The row is written in the change's own transaction.
CHANGE_MODE = "feed-change"
# A job that is no layer, such as a repair. It gets a row only when it fails, to keep the full text of the error.
JOB_MODE = "job"


class Cause(BaseModel, frozen=True):
    """Why a run failed or found gaps."""

    text: str
    # What someone on call does about it, as a clause such as "start the pipeline".
    remedy: str | None = None


class Notice(BaseModel, frozen=True):
    """News from a run that is alerted once. It may hold our own words, counts and column names, but never a value."""

    # The alert's first line, which is shown after the name of the layer.
    headline: str
    type: Literal["failure", "warning", "success"] = "warning"
    details: tuple[str, ...] = ()
    # What someone on call does about it, as a clause or a command.
    step: str | None = None


class Details(BaseModel):
    """What alerts need to know of a run, and could not work out from the tables later. It is stored as JSON."""

    # Counts of the records that this run was the first to quarantine. Each row has `source` (where they are), `error`,
    # `safe_error` (the same in our own words) and `records` (how many).
    newly_quarantined: list[Row] = []
    # A row for each RFC that the run could not compare, with `rfc`, `error`, and the kind of failure in `estado`. It is
    # worth an alert if `was_compared` says that the previous current run could compare the RFC, or if the layer has set
    # `is_news` to have it reported regardless. An RFC that a person has acknowledged gets a row with
    # `is_acknowledged` in place of `estado` and `error`, and is never alerted.
    not_compared: list[Row] = []
    # How many rows of a comparison had no key. Such a row is a finding, though it cannot be a gap.
    rows_without_a_key: int = 0
    # True for a feed's load that worked after the one before it had failed.
    ends_a_failure: bool = False
    notices: list[Notice] = []
    # What is behind the findings, if the layer can tell.
    cause_of_gaps: Cause | None = None
    # For a run that failed, what someone on call does before running it again.
    remedy: str | None = None
    # For a run that failed, its error in our own words. Formats 1 and 2 stored only the full text.
    safe_error: str | None = None
    # For a run that failed because of a database, that database's connection. Earlier releases did not store it.
    failed_connection: str | None = None


class RunRecord(BaseModel):
    """How one run of one layer ended. RUNS in tracking/ledgers.py describes each field."""

    run_id: str
    run_at: datetime
    layer: str
    mode: str
    # Whether it is a current run.
    actual: bool
    window_lower: datetime | None
    window_end: datetime | None
    # Complete, incomplete, repeated (it found what the last run found), loaded (a feed's load), or failed.
    resultado: Literal["completo", "incompleto", "repetido", "cargado", "fallido"]
    # Whether it proves its whole window. A repeated run may.
    completo: bool = False
    # The run whose rows of the report have its findings: itself, or the run that it repeated. None if it has none.
    report_run_id: str | None = None
    # The systems that it read without a failure.
    answered: set[System] = set()
    failed_system: System | None = None
    # The full text of the error, stored in the column `error`. It may quote data, so only the terminal may show it.
    # Anything else uses the property `error`.
    full_error: str | None = Field(default=None, alias="error")
    details: Details = Details()
    recorded_at: datetime = Field(default_factory=lambda: datetime.now(UTC))

    @classmethod
    def of(cls, layer: str, run: Run, **ending: Any) -> Self:
        """The record of that run. `ending` gives the other fields, and may also override those taken from the run."""
        window = {"window_lower": run.window.lower, "window_end": run.window.end}
        known = {"run_id": run.id, "run_at": run.run_at, "mode": run.mode, "actual": run.is_current}
        return cls(layer=layer, **{**known, **window, **ending})

    @classmethod
    def from_row(cls, row: Row) -> Self:
        answered = set(filter(None, row["answered"].split(",")))
        return cls(**{**row, "answered": answered, "details": Details.model_validate_json(row["details"])})

    def failed_with(self, error: Exception, settings: Settings) -> Self:
        """A copy of this record of a failure, with the error's texts, its remedy and the system that caused it."""
        system, message = error.system if isinstance(error, SystemFault) else None, describe(error)
        ending = {
            "full_error": settings.redact(in_full(message)),
            "failed_system": system,
            "answered": self.answered - {system},
            "details": Details(
                remedy=remedy_for(error),
                safe_error=settings.redact(with_pointer(message)),
                failed_connection=error.connection if isinstance(error, SystemFault) else None,
            ),
            "recorded_at": datetime.now(UTC),
        }
        return self.model_copy(update=ending)

    @property
    def error(self) -> str | None:
        """Why the run failed, in words that may go to an alert or to Dagster. None if it did not fail."""
        if not self.failed:
            return None
        where = f" in {self.failed_system}" if self.failed_system else ""
        return self.details.safe_error or f"An earlier release recorded an error{where}. {SEE_STATUS}"

    @property
    def failed(self) -> bool:
        return self.resultado == "fallido"

    @property
    def cause(self) -> Cause:
        """The error and remedy of a run that failed. Format 2 stored no remedy, so `doctor` is advised instead."""
        return Cause(text=str(self.error), remedy=self.details.remedy or (self.failed_system and DOCTOR))

    @property
    def is_a_load(self) -> bool:
        return self.mode == LOAD_MODE

    @property
    def attempt(self) -> tuple[str, str, bool]:
        """A key that two records share only if they tell of the same work. One run may load a feed and prove it."""
        return self.run_id, self.layer, self.is_a_load

    def row(self) -> Row:
        """The record as the ledger stores it. `from_row` does the reverse."""
        stored = {"answered": ",".join(sorted(self.answered)), "details": self.details.model_dump_json()}
        return self.model_dump(by_alias=True) | stored


def run_insert(dataset: ReportDataset, records: Sequence[RunRecord]) -> Insert:
    """The insert of the records into the ledger. They travel as JSON in a parameter, which spares BigQuery a load."""
    as_json = [json.dumps(record.row(), default=datetime.isoformat) for record in records]
    columns = Fragment(", ".join(f"JSON_VALUE(record, '$.{name}') AS {name}" for name in RUNS.names))
    rows = sql("SELECT {{ columns }} FROM UNNEST({{ records }}) AS record", columns=columns, records=as_json)
    return dataset.insert(RUNS, rows)


def total(rows: Sequence[Row], count: str) -> int:
    """The sum of the column `count` over the rows."""
    return sum(row[count] for row in rows)
