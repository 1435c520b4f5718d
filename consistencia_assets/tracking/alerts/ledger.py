"""Stores what has been reported about each subject of alerts, which is a layer or a job.

The ledger of alerts is in the warehouse, so that every machine shares it. The state directory has a local copy, so
that an outage of the warehouse itself is reported only once.
"""

import hashlib
import uuid
from collections.abc import Mapping
from contextlib import AbstractContextManager, suppress
from datetime import UTC, datetime, timedelta
from pathlib import Path

from pydantic import BaseModel, ConfigDict, Field, TypeAdapter

from consistencia_assets.core.errors import SystemFault, describe
from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.alerts.memory import AlertMemory
from consistencia_assets.tracking.alerts.messages import Message
from consistencia_assets.tracking.alerts.outbox import Outbox
from consistencia_assets.tracking.ledgers import ALERTS, RUNS
from consistencia_assets.tracking.runs.record import RunRecord
from consistencia_assets.warehouse.dataset import as_declared, no_rows
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import sql_file


def _new_version() -> str:
    return uuid.uuid4().hex


class State(BaseModel):
    """All that is stored about one subject, as the JSON of a row of the ledger. So a field's stored name cannot change.

    Each subject has rows of its own, so that runs of different layers never undo each other's.
    """

    model_config = ConfigDict(validate_by_name=True, serialize_by_alias=True)

    # What earlier alerts have reported. The alias is the name under which format 2 stored it.
    memory: AlertMemory = Field(default=AlertMemory(), alias="said")
    # The messages that have not been delivered yet.
    outbox: Outbox = Outbox()
    # The layer's runs that were recorded before this time are no longer read.
    since: datetime | None = None
    # The runs since that time that were already examined for news, each with the time at which it was recorded.
    seen: dict[str, datetime] = {}
    # For the latest Dagster run of this job that was examined for news: when it was created, in seconds since 1970,
    # and whether it failed.
    latest_ending: tuple[float, bool] = (0, False)
    # The serial number of the subject's row in the ledger.
    secuencia: int = 0
    # Identifies the row that this was read from. `secuencia` cannot, since two machines may store the same number.
    version: str = Field(default_factory=_new_version)
    # Whether this has changes that the warehouse lacks.
    is_unsaved: bool = False

    def add_unsaved(self, local: "State") -> None:
        """Merges `local` into this state, which another machine has stored meanwhile.

        `local` has what this machine reported during an outage of the warehouse, and so could not save.
        """
        self.memory.failure = local.memory.failure or self.memory.failure
        self.memory.error = local.memory.error or self.memory.error
        self.memory.degraded |= local.memory.degraded
        self.memory.stale |= local.memory.stale
        self.memory.overdue_for_a_load |= local.memory.overdue_for_a_load
        for topic, moment in local.memory.reported_at.items():
            self.memory.reported_at[topic] = max(moment, self.memory.reported_at.get(topic, moment))
        # `reported_runs` has the runs whose gaps were alerted as a mass loss. Its None differs from an empty set, since
        # it may mean that an earlier format stored no runs, so it stays None unless there is a run to add.
        if local.memory.reported_runs:
            self.memory.reported_runs = local.memory.reported_runs | (self.memory.reported_runs or set())
        self.seen |= local.seen
        self.latest_ending = max(self.latest_ending, local.latest_ending)
        self.outbox.take_over(local.outbox)
        self.is_unsaved = True


_STATES = TypeAdapter(dict[str, State])


def alerts_lock(settings: Settings, wait: timedelta) -> AbstractContextManager[None]:
    """The lock to hold from making an AlertLedger until saving it, so that two processes do not send the same news."""
    return file_lock(settings.consistencia_home, "alerts", wait=wait)


def local_copy(settings: Settings) -> Path:
    """The file that has a copy of the states. Each report dataset has one for use with ALERT_URLS, and one without."""
    place = (settings.gcp_project_id, str(settings.duckdb_path), settings.report_dataset, bool(settings.alert_urls))
    name = hashlib.sha256(repr(place).encode()).hexdigest()[:12]
    return settings.consistencia_home / f"consistencia-alerts-{name}.json"


class AlertLedger:
    """The state of every subject, in `states`. The caller calls `read`, changes the states, and calls `save`.

    Until a `read` works, the states are those of the local copy. Without ALERT_URLS they always are: nobody gets an
    alert then, so the warehouse must not record that anybody did.
    """

    def __init__(self, systems: Systems) -> None:
        self._systems = systems
        # Whether the states are read from the warehouse and saved there.
        self._is_shared = bool(systems.settings.alert_urls)
        self._file = local_copy(systems.settings)
        self._local = _STATES.validate_json(self._file.read_bytes()) if self._file.exists() else {}
        self.states = self._local
        # Until this is true, a row that we appended could undo another machine's, so none is appended.
        self._has_read = False

    def read(self, runs_since: Mapping[str, datetime] | None = None) -> list[RunRecord]:
        """Brings `states` up to date from the warehouse, and returns the recent runs of the layers in `runs_since`.

        One query reads both, which spares a job. A layer's runs are those recorded since the time in its stored state
        or, if it has none, since the time in `runs_since`.
        """
        rows = self._read_rows(runs_since or {})
        if self._is_shared:
            stored = {row["subject"]: State.model_validate_json(row["state"]) for row in rows if row["subject"]}
            self.states, self._has_read = self._with_unsaved_changes(stored), True
        return [RunRecord.from_row(row) for row in rows if not row["subject"]]

    def save(self, sent: Mapping[str, Message]) -> None:
        """Appends a row for each unsaved state, with the message in `sent` for its subject, and writes the local copy.

        If the warehouse fails, the local copy keeps those states as unsaved until a later call works.
        """
        try:
            unsaved = {subject: state for subject, state in self.states.items() if state.is_unsaved}
            if unsaved and self._has_read:
                saved = {subject: _as_next_row(state) for subject, state in unsaved.items()}
                self._append(saved, sent)
                self.states |= saved
        except SystemFault as fault:
            cause = describe(fault)
            self._systems.announce(f"What was alerted could not be recorded, so it may come again. {cause}")
        finally:
            with suppress(OSError):  # A full disk may be the very failure that was alerted.
                draft = self._file.with_suffix(".draft")
                draft.write_bytes(_STATES.dump_json(self.states))
                draft.replace(self._file)

    @property
    def is_saved(self) -> bool:
        """Whether the warehouse has every state as it is now."""
        return self._has_read and not any(state.is_unsaved for state in self.states.values())

    def _with_unsaved_changes(self, stored: dict[str, State]) -> dict[str, State]:
        """The warehouse's states, together with the changes that only the local copy has."""
        for subject, local in self._local.items():
            if not local.is_unsaved:
                continue
            # Another version means that another machine has stored a row since the local state was read.
            if subject in stored and stored[subject].version != local.version:
                stored[subject].add_unsaved(local)
            else:
                stored[subject] = local
        return stored

    def _read_rows(self, runs_since: Mapping[str, datetime]) -> list[Row]:
        """A row for each subject's state, and one with no `subject` for each recent run of the layers in `runs_since`.

        A table that does not exist yet is taken to be empty.
        """
        dataset = self._systems.report_dataset
        has_states = self._is_shared and dataset.is_adopted(ALERTS)
        query = sql_file("tracking/alerts/latest.sql", alerts=dataset.table(ALERTS) if has_states else no_rows(ALERTS))
        if runs_since and dataset.is_adopted(RUNS):
            query = sql_file(
                "tracking/alerts/states_and_runs.sql",
                latest_states=query,
                runs=dataset.table(RUNS),
                run_columns=as_declared(RUNS),
                null_run_columns=as_declared(RUNS, lacking=RUNS.names),
                layers=list(runs_since),
                default_starts=runs_since,
                machine_time=datetime.now(UTC),
            )
            return dataset.warehouse.rows(query)
        return dataset.warehouse.rows(query.named("alert_states")) if has_states else []

    def _append(self, states: Mapping[str, State], sent: Mapping[str, Message]) -> None:
        """Appends a row for each state to the ledger of alerts, which it creates if need be."""
        rows = []
        for subject, state in states.items():
            message = sent.get(subject, Message(title="", body=""))
            rows.append((subject, state.secuencia, message, state.model_dump_json()))
        query = sql_file("tracking/alerts/new_states.sql", rows=rows, recorded_at=datetime.now(UTC))
        dataset = self._systems.report_dataset
        if not dataset.is_adopted(ALERTS):
            dataset.adopt([ALERTS])
        dataset.warehouse.append(str(uuid.uuid4()), [dataset.insert(ALERTS, query)])


def _as_next_row(state: State) -> State:
    """The state as it is once it has been stored in a new row."""
    return state.model_copy(update={"secuencia": state.secuencia + 1, "version": _new_version(), "is_unsaved": False})
