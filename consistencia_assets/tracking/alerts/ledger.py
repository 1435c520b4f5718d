"""What has been said of each layer and job. It is in the warehouse, and the home has a copy for when that fails."""

import hashlib
import uuid
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime

from pydantic import BaseModel, Field, TypeAdapter

from consistencia_assets.core.errors import SystemFault, describe
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.alerts.messages import Message
from consistencia_assets.tracking.alerts.outbox import Outbox
from consistencia_assets.tracking.alerts.said import Said
from consistencia_assets.tracking.ledgers import ALERTS, RUNS, in_report
from consistencia_assets.tracking.runs.record import RunRecord
from consistencia_assets.warehouse.adoption import adopt
from consistencia_assets.warehouse.interface import Insert, Row
from consistencia_assets.warehouse.published import as_declared, is_adopted


def _new_version() -> str:
    return uuid.uuid4().hex


class State(BaseModel):
    """Of one subject. Each has rows of its own, so that runs of different layers never undo each other's."""

    said: Said = Said()
    outbox: Outbox = Outbox()
    # The ledger of runs is read from then on. Its rows that are in `seen` have been taken into account.
    since: datetime | None = None
    seen: dict[str, datetime] = {}
    # Of the job's latest run that was taken into account: when it was created, and whether it failed.
    latest_ending: tuple[float, bool] = (0, False)
    secuencia: int = 0
    # Names the stored row that this was read from. Two homes at once may store the same secuencia.
    version: str = Field(default_factory=_new_version)
    # Whether the warehouse lacks some of this.
    is_unsaved: bool = False

    def add_unsaved(self, other: "State") -> None:
        """What a home said while the warehouse was failing, where another home has stored a later row."""
        self.said.failure = other.said.failure or self.said.failure
        self.said.error = other.said.error or self.said.error
        self.said.degraded |= other.said.degraded
        self.said.stale |= other.said.stale
        for topic, moment in other.said.told_at.items():
            self.said.told_at[topic] = max(moment, self.said.told_at.get(topic, moment))
        if other.said.told_runs:
            self.said.told_runs = other.said.told_runs | (self.said.told_runs or set())
        self.seen |= other.seen
        self.latest_ending = max(self.latest_ending, other.latest_ending)
        self.outbox.take_over(other.outbox)
        self.is_unsaved = True


_STATES = TypeAdapter(dict[str, State])
_NO_STATES = "(SELECT CAST(NULL AS STRING) AS subject, CAST(NULL AS STRING) AS state LIMIT 0)"


class AlertLedger:
    """Without ALERT_URLS nobody is told, so the warehouse must not record that anybody was."""

    def __init__(self, systems: Systems, released: Mapping[str, State]) -> None:
        settings = systems.settings
        self._systems, self._released, self._is_shared = systems, released, bool(settings.alert_urls)
        place = (settings.gcp_project_id, str(settings.duckdb_path), settings.report_dataset, self._is_shared)
        name = hashlib.sha256(repr(place).encode()).hexdigest()[:12]
        self._copy = settings.consistencia_home / f"consistencia-alerts-{name}.json"
        in_the_home = _STATES.validate_json(self._copy.read_bytes()) if self._copy.exists() else {}
        self.states = self._in_the_home = {**released, **in_the_home}
        self._has_read = False

    def read(self, since: Mapping[str, datetime]) -> list[RunRecord]:
        """The same query gives those layers' runs, from the time in a layer's stored state, or else from that one."""
        rows = self._rows(since)
        if self._is_shared:
            stored = {row["subject"]: State.model_validate_json(row["state"]) for row in rows if row["subject"]}
            for subject, state in self._in_the_home.items():
                if state.is_unsaved and stored.get(subject, state).version == state.version:
                    stored[subject] = state
                elif state.is_unsaved and state is not self._released.get(subject):
                    stored[subject].add_unsaved(state)
            self.states, self._has_read = stored, True
        return [RunRecord.from_row(row) for row in rows if not row["subject"]]

    def save(self, sent: Mapping[str, Message]) -> None:
        """The states that are unsaved. If the warehouse fails, the home keeps them until it works."""
        try:
            unsaved = {subject: state for subject, state in self.states.items() if state.is_unsaved}
            if unsaved and self._has_read:
                saved = {
                    subject: state.model_copy(
                        update={"secuencia": state.secuencia + 1, "version": _new_version(), "is_unsaved": False}
                    )
                    for subject, state in unsaved.items()
                }
                self._append(saved, sent)
                self.states |= saved
        except SystemFault as fault:
            cause = describe(fault)
            self._systems.announce(f"What was alerted could not be recorded, so it may come again. {cause}")
        finally:
            with suppress(OSError):  # A full disk may be the very failure that was alerted.
                self._copy.with_suffix(".draft").write_bytes(_STATES.dump_json(self.states))
                self._copy.with_suffix(".draft").replace(self._copy)

    @property
    def is_saved(self) -> bool:
        return self._has_read and not any(state.is_unsaved for state in self.states.values())

    def _rows(self, since: Mapping[str, datetime]) -> list[Row]:
        has_states = self._is_shared and is_adopted(self._systems, ALERTS)
        latest = Sql("{tracking/alerts/latest.sql}" if has_states else _NO_STATES)
        work = WorkArea(self._systems).naming(latest=latest)
        if not (since and is_adopted(self._systems, RUNS)):
            return work.select("alert_states", "SELECT * FROM {latest}") if has_states else []
        each = " ".join(f"WHEN '{layer}' THEN @since{n}" for n, layer in enumerate(since))
        times = {f"since{n}": moment for n, moment in enumerate(since.values())}
        work = work.given(layers=list(since), machine_time=datetime.now(UTC)).naming(
            run=Sql(as_declared(RUNS)),
            no_run=Sql(as_declared(RUNS, lacking=RUNS.names)),
            since=Sql(f"CASE layer {each} END", parameters=times),
        )
        return work.rows("tracking/alerts/states_and_runs.sql")

    def _append(self, states: Mapping[str, State], sent: Mapping[str, Message]) -> None:
        row = "SELECT @subject, @secuencia, @recorded_at, NULLIF(@title, ''), NULLIF(@body, ''), @state"
        rows = {}
        for n, (subject, state) in enumerate(states.items()):
            values: Row = {"subject": subject, "secuencia": state.secuencia, "state": state.model_dump_json()}
            rows[f"row{n}"] = Sql(row, parameters={**values, **vars(sent.get(subject, Message("", "")))})
        work = WorkArea(self._systems).given(recorded_at=datetime.now(UTC)).naming(**rows)
        query = work.bind("insert_alerts", " UNION ALL ".join(f"{{{name}}}" for name in rows))
        if not is_adopted(self._systems, ALERTS):
            adopt(self._systems, [ALERTS])
        insert = Insert(in_report(self._systems.settings, ALERTS), ALERTS.names, query)
        self._systems.warehouse.append(str(uuid.uuid4()), [insert])
