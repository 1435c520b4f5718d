"""The steps of the transform layer, which never leaves the warehouse."""

from dataclasses import replace
from datetime import timedelta

from consistencia_assets.compare.matching import Matching
from consistencia_assets.core.run import Run
from consistencia_assets.invoices import upstream
from consistencia_assets.invoices.layer import InvoiceLayer, Snapshot, require_truth, tally
from consistencia_assets.invoices.log import IN_WINDOW, OF_THE_RFCS, VERSION, Log
from consistencia_assets.invoices.report import CUADRA, DIFERENTES, InvoiceReport, outside_columns
from consistencia_assets.invoices.timing import Timing
from consistencia_assets.invoices.transform.stall import stall
from consistencia_assets.invoices.upstream import MODEL
from consistencia_assets.invoices.values.check import ValueCheck
from consistencia_assets.invoices.values.columns import rules_between
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.runs.record import total
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Row, Schema

REPORT = InvoiceReport(
    layer="transform",
    prefix="invoices_transform_consistency",
    compared_by="id",
    detail_columns=(
        c.count("bq_count", "Ids of the log's window with a row older than MODEL_LAG_HOURS."),
        c.count("model_count", "Rows of the model in the window."),
        c.count("pendientes", "Ids of the log's window that are not yet due in the model."),
        c.count("faltantes", "Due ids that the model has at no date."),
        c.count("excedente", "Ids of the model's window that the log has at no date."),
        c.count("desactualizados", "Due ids whose `updatedat` is older in the model."),
        c.count("duplicados", "Ids that the model has more than once."),
        CUADRA,
        DIFERENTES,
        *outside_columns("faltantes", "diferentes", "duplicados", "desactualizados"),
    ),
    missing_columns=(c.ID, c.UUID, c.ISSUEDAT, c.LOAD_DTS),
    anomaly_columns=(c.ID,),
    expected="bq_count",
    in_sink="model_count",
    # Every sum over the model counts such a row twice.
    duplicates_are_gaps=True,
)
LOG_SNAPSHOT = Schema(
    "log_snapshot",
    (c.RFC, c.ID, c.UUID, c.ISSUEDAT, c.UPDATEDAT, c.LOAD_DTS, Column("due", "BOOL", "Whether dbt has had time.")),
    "A row per id of the log's window: its latest row there, among those that are due in the model.",
)
MODEL_SNAPSHOT = Schema("model_snapshot", (c.ID, c.RFC, c.UPDATEDAT), "A row per row of the model in the window.")

MATCHING = Matching(("id",), unlike="found < expected", allows_older_copies=True)
_DUE = "COALESCE(load_dts < @due_before, TRUE)"
_WRITTEN = "COALESCE(load_dts >= @written_since AND load_dts < @due_before, FALSE)"
# The model may already have a row that is not due, so values are judged by the latest of all.
_NEWEST = Log(MATCHING, "load_dts DESC, updatedat DESC, issuedat DESC, rfc, uuid", written=_WRITTEN)
# The latest row among those that dbt has had time for, so that an invoice which is touched every day is still judged.
LOG = replace(_NEWEST, order=f"{_DUE} DESC, {_NEWEST.order}")

_GAPS = Sql("{open_gaps}")
_HAS_KEYS = "id IS NOT NULL AND rfc IS NOT NULL"
_WITHOUT_AN_RFC = "SELECT id FROM {rows} WHERE rfc IS NULL"
_DOUBLED = "id IN (SELECT id FROM {model_look} GROUP BY id HAVING COUNT(*) > 1)"


def snapshot_log(work: WorkArea, run: Run) -> int:
    rows = LOG.snapshot(work, run, LOG_SNAPSHOT.name, f"{', '.join(LOG_SNAPSHOT.names[:-1])}, {_DUE} AS due")
    return require_truth(rows, run, "warehouse", "The log")


def snapshot_model(work: WorkArea, run: Run) -> int:
    modelled = MODEL.dated(work.systems, with_values=True).within(run.window)
    columns = ", ".join([*MODEL_SNAPSHOT.names, *MODEL.values(work.systems).fields])
    text = f"SELECT {columns} FROM {{modelled}} WHERE {_HAS_KEYS} AND {OF_THE_RFCS}"
    return work.naming(modelled=modelled).build_from(MODEL_SNAPSHOT.name, MODEL.as_compared(work.systems, text))


def find(work: WorkArea, run: Run) -> list[Row]:
    logged = Sql(f"(SELECT id, IF(due, {VERSION}, NULL) AS signature FROM {{log_snapshot}})")
    suspects = MATCHING.suspects(logged, Sql(f"(SELECT id, {VERSION} AS signature FROM {{model_snapshot}})"))
    check = value_check(work.systems)
    unlike = check.suspects(Sql("{log_snapshot}"), Sql("{model_snapshot}"))
    MATCHING.gather_sought(work, suspects, gaps=_GAPS, also=unlike)
    LOG.look_again(work, LOG.at_any_date(work, run, LOG_SNAPSHOT.name, "sought"))
    LOG.add_recent_writes(work)
    # An id that matches may have a second copy at another date.
    ids = [f"SELECT id FROM {{{name}}}" for name in ("sought", LOG_SNAPSHOT.name, MODEL_SNAPSHOT.name)]
    if run.is_current:
        # No write to the log announces that dbt has loaded an old day again, and this column is read whole anyway.
        ids.append("SELECT id FROM {beyond} GROUP BY id HAVING COUNT(*) > 1")
    work.together(
        lambda: _look_at_the_model(work, run, check, Sql(f"({' UNION ALL '.join(ids)})")),
        lambda: LOG.find_moved_out(work, LOG_SNAPSHOT.name),
    )
    names = {"latest": LOG.latest_looked, "in_window": Sql(IN_WINDOW), "of_the_rfcs": Sql(OF_THE_RFCS)}
    work = MATCHING.on(work).naming(**names).given(is_current=run.is_current)
    work.build_all("invoices/transform", "missing", "anomalies")
    check.conclude(work)
    detail = list(tally(work, REPORT, "invoices/transform/counts.sql").values())
    require_truth(total(detail, "bq_count") + total(detail, "pendientes"), run, "warehouse", "The log")
    return detail


def look_for_gaps(work: WorkArea, run: Run) -> None:
    MATCHING.gather_sought(work, gaps=_GAPS)
    LOG.look_for_gaps(work, run)
    check, wanted = value_check(work.systems), Sql("(SELECT id FROM {sought})")
    LOG.judge_gaps(work, run, lambda: _look_at_the_model(work, run, check, wanted))


def value_check(systems: Systems) -> ValueCheck:
    return ValueCheck(MATCHING, rules_between(systems.settings, upstream.LOG.values(systems), MODEL.values(systems)))


def _look_at_the_model(work: WorkArea, run: Run, check: ValueCheck, wanted: Sql) -> None:
    """Fills `model_look`, with the rows at other dates of the `wanted` ids, and then `verdicts` and `looks`."""
    rows = MODEL.dated(work.systems, with_values=True).at_any_date(work, "model_beyond", run.window, "id", wanted)
    # The snapshot lacks a row without an RFC, which may still be the second copy of an id that matches.
    ids = f"id IN (SELECT id FROM {{sought}} UNION ALL SELECT id FROM {{model_beyond}} UNION ALL {_WITHOUT_AN_RFC})"
    text = MODEL.as_compared(work.systems, f"SELECT * FROM {{rows}} WHERE {ids} OR NOT ({_HAS_KEYS})")
    work.naming(rows=rows).build_from("model_look", text)
    logged = f"(SELECT id, in_window OR is_outside AS in_window, {_DUE} AS due, {VERSION} AS signature FROM {{latest}})"
    modelled = Sql("{invoices/transform/copies.sql}", {"in_window": Sql(IN_WINDOW), "version": Sql(VERSION)})
    MATCHING.judge(work, Sql(logged, {"latest": LOG.latest_looked}), modelled)
    copies = Sql(f"(SELECT *, TRUE AS due FROM {{model_look}} WHERE {_HAS_KEYS})")
    wrong = check.look(work, _NEWEST.as_source("@due_before"), copies, "copy.updatedat DESC")
    LOG.look_at_gaps(work, run, TRANSFORM, "bq_count", wrong)
    check.judge_gaps(work)


TRANSFORM = InvoiceLayer(
    name="transform",
    question="Is every invoice of the log in the model?",
    sides=("the log", "the model"),
    timing=Timing(
        mode="dbt-model",
        backfill_mode="dbt-backfill",
        cron="0 8 * * *",
        settle_buffer=lambda settings: timedelta(hours=settings.settle_buffer_hours),
        lag=lambda settings: timedelta(hours=settings.model_lag_hours),
    ),
    tables=REPORT,
    snapshots=(
        Snapshot("log_snapshot", LOG_SNAPSHOT, ("log",), snapshot_log),
        Snapshot("model_snapshot", MODEL_SNAPSHOT, ("model",), snapshot_model),
    ),
    find=find,
    look_for_gaps=look_for_gaps,
    uncomparable={
        "log": LOG.uncomparable,
        "model": f"SELECT id, rfc, issuedat FROM {{model_look}} WHERE NOT ({_HAS_KEYS})"
        f" AND ({IN_WINDOW} OR {_DOUBLED}) AND {OF_THE_RFCS}",
    },
    no_repair_because="the log already has these invoices, so the remedy lies in dbt: rebuild the model",
    cause_of_gaps=stall,
)
