"""The log against the dbt model, by id. Both are in the warehouse, so no row leaves it.

dbt builds the model in batches, so a row of the log is due in the model only once it is older than MODEL_LAG_HOURS.
A row's *version* is its `updatedat` in whole seconds. The model is out of date where its version is behind the log's.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

from consistencia_assets.compare.differences import Values
from consistencia_assets.compare.first_pass import SideRead, repeated_keys
from consistencia_assets.compare.key import Key
from consistencia_assets.compare.sides import SecondLook
from consistencia_assets.compare.values import Rule
from consistencia_assets.core.run import Run
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.invoices.log.rows import VERSION, Log
from consistencia_assets.invoices.log.sides import LogAndCopy, LogLookup, Snapshots, require_log_rows
from consistencia_assets.invoices.scope import InvoiceScope
from consistencia_assets.invoices.sides import Explained
from consistencia_assets.invoices.upstream import LOG, MODEL
from consistencia_assets.invoices.values.columns import values_between, wanted
from consistencia_assets.invoices.values.wrong import pair_values
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Field
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Query, Schema, WorkTable
from consistencia_assets.warehouse.sql import Fragment, fragment, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

LOG_SNAPSHOT = Schema(
    "log_snapshot",
    (c.RFC, c.ID, c.UUID, c.ISSUEDAT, c.UPDATEDAT, c.LOAD_DTS, Column("due", "BOOL", "Whether dbt has had time.")),
    "A row per id of the log's window: its latest row there, among those that are due in the model.",
)
MODEL_SNAPSHOT = Schema("model_snapshot", (c.ID, c.RFC, c.UPDATEDAT), "A row per row of the model in the window.")

_NEWEST_FIRST = Fragment("load_dts DESC, updatedat DESC, issuedat DESC, rfc, uuid")
# Both sides' queries have this column, already trimmed and in lower case.
_RFC = Field("rfc", "text", "STRING")


def _is_due(scope: InvoiceScope) -> Fragment:
    """A condition that is true for a row of the log that dbt has had time to bring into the model."""
    return fragment("COALESCE(load_dts < {{ scope.due_before }}, TRUE)", scope=scope)


def _open_log(systems: Systems, work: WorkArea, scope: InvoiceScope) -> Log:
    """The log with this layer's key, the id.

    An id is judged by the latest of its due rows, so that an invoice which changes every day is still judged.
    """
    latest_first = fragment("{{ is_due }} DESC, {{ newest_first }}", is_due=_is_due(scope), newest_first=_NEWEST_FIRST)
    template = "COALESCE(load_dts >= {{ scope.writes.since }} AND load_dts < {{ scope.due_before }}, FALSE)"
    return Log(systems, work, scope, Key(("id",)), latest_first, is_recent_write=fragment(template, scope=scope))


def snapshot_log(layer: InvoiceLayer, systems: Systems, work: WorkArea, run: Run) -> WorkTable:
    """A row for each id of the log's window, which says whether it is `due`. Raises if the log is empty there."""
    scope = layer.scope_of(systems.settings, run)
    # The snapshot's last column, `due`, is not in the log and is worked out here.
    columns = [*map(Fragment, LOG_SNAPSHOT.names[:-1]), fragment("{{ is_due }} AS due", is_due=_is_due(scope))]
    snapshot = _open_log(systems, work, scope).build_snapshot(LOG_SNAPSHOT.name, columns)
    require_log_rows(snapshot.row_count, run)
    return snapshot


def snapshot_model(layer: InvoiceLayer, systems: Systems, work: WorkArea, run: Run) -> WorkTable:
    """The model's rows in the window that have an id and an RFC, with their values."""
    rows = sql(
        "SELECT {{ columns }} FROM {{ model }} WHERE id IS NOT NULL AND rfc IS NOT NULL AND {{ is_wanted }}",
        model=MODEL.dated(systems, with_values=True).within(run.window),
        columns=Fragment(", ".join([*MODEL_SNAPSHOT.names, *MODEL.values(systems).fields])),
        is_wanted=layer.scope_of(systems.settings, run).is_wanted_rfc,
    )
    return work.build(MODEL_SNAPSHOT.name, MODEL.with_values_converted(systems, rows, for_signatures=True))


def compared_values(systems: Systems) -> Values:
    """The columns of COMPARE_COLUMNS that both the log and the model have, and the RFC, unless that setting is `none`.

    The key is the id alone, so only its RFC shows that the model has an invoice under the wrong client.
    """
    values = values_between(systems.settings, LOG.values(systems), MODEL.values(systems))
    if not wanted(systems.settings):
        return values
    # COMPARE_COLUMNS may name the RFC too, which would compare it as it is written and not as a key.
    others = {column: rule for column, rule in values.rules.items() if rule.source.name.lower() != _RFC.name}
    return Values({**others, _RFC.name: _SameClient(_RFC, _RFC)})


class _SameClient(Rule):
    """A row of the log that has no RFC is in the quarantine, and cannot show that the model's RFC is wrong."""

    def differs(self, expected: str, found: str) -> str:
        return f"COALESCE({expected} != {found}, FALSE)"


@dataclass(frozen=True)
class ModelLookup(LogLookup):
    # The rows that the live model gave, with the columns of model_rows.sql.
    model_rows: WorkTable


class LogAndModel(LogAndCopy[ModelLookup]):
    # A wrong value is repaired once the model's newest row is right. An older row beside it is reported as a duplicate.
    allows_older_copies = True

    @cached_property
    def log(self) -> Log:
        return _open_log(self.systems, self.work, self.scope)

    def read(self) -> Snapshots:
        """Both snapshots, which the run's first step left, as the first pass takes them."""
        log, model = self.work.reopen(LOG_SNAPSHOT.name), self.work.reopen(MODEL_SNAPSHOT.name)
        values = compared_values(self.systems)
        # A row that is not due has no version, so that the model cannot be found to be behind it.
        source = sql("SELECT *, IF(due, {{ version }}, NULL) AS version FROM {{ log }}", version=VERSION, log=log)
        target = sql("SELECT *, {{ version }} AS version FROM {{ model }}", version=VERSION, model=model)
        return Snapshots(
            source=SideRead(log, values.signed(source, "source")),
            target=SideRead(model, values.signed(target, "target")),
            repeated_target_keys=repeated_keys(self.key, model),
            log_snapshot=log,
            copy_snapshot=model,
        )

    def look_up_copy(self, keys: Query, log_rows: WorkTable, snapshots: Snapshots | None) -> ModelLookup:
        """Asks the live model for the keys, and puts each id's values beside those of its newest row in `log_rows`.

        `snapshots` is None if only open gaps are looked up.
        """
        scope, values = self.scope, compared_values(self.systems)
        stored_keys = self.work.build("keys_to_look_up", keys)
        model_rows = self._look_up_model(stored_keys, snapshots)
        source = sql(
            "SELECT id, in_window OR is_outside AS in_window, {{ is_due }} AS due, {{ version }} AS version"
            " FROM {{ latest }}",
            is_due=_is_due(scope),
            version=VERSION,
            latest=self.log.latest(log_rows),
        )
        target = sql_file("invoices/transform/copies.sql", model_rows=model_rows, scope=scope, version=VERSION)
        # The model may already have a row that is not due yet, so values are judged by the log's newest row of all.
        newest = replace(self.log, latest_first=_NEWEST_FIRST).latest(log_rows)
        copies = sql("SELECT *, TRUE AS due FROM {{ rows }} WHERE id IS NOT NULL AND rfc IS NOT NULL", rows=model_rows)
        source_values = self.source_values(newest, scope.due_before)
        pairs = pair_values(self.work, self.key, values, source_values, copies, "target.updatedat DESC")
        return ModelLookup(stored_keys, source, target, pairs, values, log_rows, model_rows)

    def explain_verdicts(self, first_read: Snapshots, second_look: SecondLook[ModelLookup]) -> Explained:
        """Lists the missing ids, and the anomalies: those that are surplus, duplicated or out of date in the model."""
        lookup, verdicts, log_snapshot = second_look.lookup, second_look.verdicts, first_read.log_snapshot
        # `moved_out` has the snapshot's ids whose latest row of any date is outside the window. They are not counted.
        latest, moved_out = self.log.latest(lookup.log_rows), self.log.moved_out(log_snapshot, lookup.log_rows)
        missing_query = sql_file("invoices/transform/missing.sql", latest=latest, verdicts=verdicts)
        anomalies_query = sql_file(
            "invoices/transform/anomalies.sql",
            verdicts=verdicts,
            model_rows=lookup.model_rows,
            log_snapshot=log_snapshot,
            latest=latest,
            moved_out=moved_out,
            scope=self.scope,
        )
        missing, anomalies = self.work.together(
            lambda: self.work.build("missing", missing_query), lambda: self.work.build("anomalies", anomalies_query)
        )
        counts = sql_file(
            "invoices/transform/counts.sql",
            log_snapshot=log_snapshot,
            model_snapshot=first_read.copy_snapshot,
            latest=latest,
            moved_out=moved_out,
        )
        return Explained(missing, anomalies, counts)

    def uncomparable(self, first_read: Snapshots, lookup: ModelLookup) -> Mapping[str, Query]:
        """For the quarantine: the log's rows that lack a key or a date, and the model's that lack an id or an RFC."""
        of_the_model = sql_file("invoices/transform/uncomparable.sql", model_rows=lookup.model_rows, scope=self.scope)
        return {"log": self.log.uncomparable(lookup.log_rows), "model": of_the_model}

    def _look_up_model(self, keys: WorkTable, snapshots: Snapshots | None) -> WorkTable:
        """The live model's rows of these ids at any date, and every row that may be a duplicate or lacks a key."""
        model, window = MODEL.dated(self.systems, with_values=True), self.scope.window
        # This finds the dates outside the window that have such rows, so that whole rows are read only on those days.
        query = sql_file(
            "invoices/transform/beyond.sql",
            beyond=model.beyond(window),
            keys=keys,
            snapshots=snapshots,
            is_current=self.scope.run.is_current,
        )
        beyond = self.work.build("model_beyond", query)
        rows = model.within_or_on_days_of(self.work, window, beyond)
        query = sql_file("invoices/transform/model_lookup.sql", rows=rows, keys=keys, beyond=beyond)
        return self.work.build("model_lookup", MODEL.with_values_converted(self.systems, query))
