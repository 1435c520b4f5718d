"""Repairs as op jobs, so that "Materialize all" never sends a message.

`reprocess` sends gaps to their pipeline again, and one such sending is a *pass*. `reindex` creates missing documents
from the log. Both only show a plan, unless their config says `publish`, `automatic` or `apply`. `verify` looks up the
open gaps, and closes those that are repaired. A run that only plans gets PLAN_TAG, so that alerts ignore how it ends.
"""

from collections import Counter
from collections.abc import Sequence
from datetime import timedelta

import dagster as dg
from pydantic import Field

from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.core.foreign import foreign
from consistencia_assets.core.options import parse_option
from consistencia_assets.core.text import count_of, defuse_markup
from consistencia_assets.defs.assets.keys import report_key
from consistencia_assets.defs.display.metadata import table
from consistencia_assets.defs.display.wording import for_the_ui
from consistencia_assets.defs.resources.session import Session
from consistencia_assets.defs.runs.boundary import guarded
from consistencia_assets.defs.runs.ownership import PLAN_TAG
from consistencia_assets.invoices.keys import typed_rfcs
from consistencia_assets.invoices.repair import reindex as reindexing
from consistencia_assets.project.project import Project
from consistencia_assets.project.reprocessing import choice_of
from consistencia_assets.tracking.dashboards import follow_the_clock
from consistencia_assets.tracking.layers import verify as verifying
from consistencia_assets.tracking.ledgers import ATTEMPTS
from consistencia_assets.tracking.repair.choice import Choice
from consistencia_assets.tracking.repair.due import why_held_back
from consistencia_assets.tracking.repair.repair import CANARY_WAIT, Repair, Reprocessed
from consistencia_assets.warehouse.interface import Row

ATTEMPTS_KEY = report_key(ATTEMPTS)
_REPROCESS = (
    "Repairs what is lost or wrong, by sending it to its pipeline again. It only plans, unless `publish` is true."
)


class RepairConfig(dg.Config):
    publish: bool = Field(default=False, description="Send the messages. Otherwise only show the plan.")
    layer: str = Field(default="", description="Only this one. Empty: each that has a repair.")
    groups: list[str] = Field(default=[], description="Only these values of `group_by`.")
    limit: int | None = Field(default=None, description="At most this many messages.")
    tag: str | None = Field(default=None, description="Names the pass. A new one sends again at once.")
    canary_wait: float = Field(
        default=CANARY_WAIT.total_seconds(), description="Seconds to wait for canaries. 0: send none."
    )
    automatic: bool = Field(default=False, description="Keep to the sensor's limits, whatever `publish` says.")

    def choice(self, project: Project) -> Choice:
        return choice_of(project, **self.model_dump(exclude={"publish"}))


class ReprocessConfig(RepairConfig):
    rfcs: list[str] = Field(default=[], description="Only these RFCs.")
    ids: list[str] = Field(default=[], description="Only these invoices, by id or uuid, whether gaps or not.")
    load_dts_desde: str = Field(default="", description="Only invoices written since this date or time.")
    anomalies: bool = Field(default=False, description="Also documents out of date or in the wrong index.")


def reprocess_config(project: Project) -> type[RepairConfig]:
    """The config of the job `reprocess`. The launchpad shows the fields for invoices only where there are invoices."""
    return ReprocessConfig if project.invoice_layers else RepairConfig


class ReindexConfig(dg.Config):
    rfcs: list[str] = Field(description="The RFCs whose open ingestion gaps to reindex.")
    apply: bool = Field(default=False, description="Create the documents. Otherwise only show the plan.")


class VerifyConfig(dg.Config):
    wait: bool = Field(default=False, description="Go on while more keep arriving.")


@dg.op
@guarded
def reprocess_gaps(
    context: dg.OpExecutionContext,
    config: ReprocessConfig,
    consistencia: dg.ResourceParam[Session],
) -> None:
    _reprocess(context, config, consistencia)


@dg.op(name=reprocess_gaps.name)
@guarded
def reprocess_gaps_without_invoices(
    context: dg.OpExecutionContext,
    config: RepairConfig,
    consistencia: dg.ResourceParam[Session],
) -> None:
    _reprocess(context, config, consistencia)


def _reprocess(context: dg.OpExecutionContext, config: RepairConfig, consistencia: Session) -> None:
    with consistencia.step(context):
        choice = config.choice(consistencia.project)
        repair = Repair(consistencia.systems, consistencia.project.layers)
        if config.publish or config.automatic:
            done = repair.send(choice, timedelta(seconds=config.canary_wait))
            # An automatic pass may be held back, as by its daily limit. It has then only planned, and `sent` is None.
            if done.sent is not None:
                _note_changed_gaps(consistencia)
        else:
            done = repair.plan(choice)
    consistencia.report_outcome(done)
    held_back = why_held_back(done.held_back, consistencia.settings) if done.held_back else None
    counts = _public_counts(done, consistencia.project)
    sentence = _what_was_sent(done, counts, held_back, consistencia.setup.prefix)
    log = consistencia.closing_log
    (log.warning if done.sent is None and done.plan.messages else log.info)(sentence)
    title = "by_rfc" if consistencia.project.invoice_layers else "by_layer"
    metadata = {"planned": done.plan.messages, **table(title, counts, consistencia.settings.timezone)}
    if done.sent:
        context.log_event(dg.AssetMaterialization(ATTEMPTS_KEY, sentence, metadata={"sent": done.sent, **metadata}))
    else:
        context.instance.add_run_tags(context.run.run_id, {PLAN_TAG: "true"})
        sample = {"sample_message": dg.MetadataValue.json(done.plan.sample)} if done.plan.sample else {}
        context.log_event(dg.AssetObservation(ATTEMPTS_KEY, sentence, metadata={**metadata, **sample}))
    if done.failure:
        with consistencia.step(context):
            raise done.failure


def _public_counts(done: Reprocessed, project: Project) -> list[Row]:
    """The plan's rows as Dagster may show them. A comparison's groups are data, so it has one row for them all."""
    public, hidden = [], Counter[str]()
    for row in done.plan.by_group:
        if project.named(row["layer"]).public_group_noun:
            public.append(row)
        else:
            hidden[row["layer"]] += row["messages"]
    no_group = {"rfc": ""} if public else {}
    return [*public, *({"layer": layer, **no_group, "messages": count} for layer, count in hidden.most_common())]


def _what_was_sent(done: Reprocessed, counts: Sequence[Row], held_back: str | None, prefix: str) -> str:
    """Sentences for the run's log on what was sent, or only planned. `held_back` says why nothing could be sent."""
    plan = for_the_ui(" ".join(done.plan.lines()), prefix)
    if not done.plan.messages:
        return plan
    if done.sent is not None:
        others = f" Other gaps were not sent, since {held_back}." if held_back else ""
        return (
            f"Sent {done.sent:,} of {plan} Sent is not repaired: the job `{prefix}verify` closes what arrives.{others}"
        )
    worst = ", ".join(f"{defuse_markup(row.get('rfc') or row['layer'])} ({row['messages']:,})" for row in counts[:5])
    why = f", since {held_back}" if held_back else ""
    to_send = "To send, start the pipeline and launch this job with `publish: true`."
    return f"Nothing was sent: this is only a plan{why}. It would send {plan} The most: {worst}. {to_send}"


@dg.op
@guarded
def reindex_gaps(
    context: dg.OpExecutionContext,
    config: ReindexConfig,
    consistencia: dg.ResourceParam[Session],
) -> None:
    with consistencia.step(context):
        done = (reindexing.reindex if config.apply else reindexing.plan_reindex)(
            consistencia.systems, parse_option("--rfc", typed_rfcs, config.rfcs) or ()
        )
        consistencia.report_outcome(done)
        if config.apply:
            consistencia.closing_log.info(
                f"Created {count_of(done.created, 'document')}. {done.already_there:,} were there already."
            )
            _note_changed_gaps(consistencia)
        else:
            to_write = "To write what `plan` shows, launch this job with `apply: true`."
            consistencia.closing_log.warning(
                f"Nothing was written: this is only a plan, for {count_of(len(done.plan), 'RFC')}. {to_write}"
            )
            context.instance.add_run_tags(context.run.run_id, {PLAN_TAG: "true"})
        if done.caveat:
            consistencia.closing_log.warning(for_the_ui(done.caveat, consistencia.setup.prefix))
        for refused in done.errors[:100]:
            context.log.error(
                f"The index refused {refused['_id']} of {refused['rfc']} with HTTP {refused['status']:d}."
            )
        if done.errors:
            reason = foreign(f" Its first reason: {done.errors[0]['error']}", "")
            raise ConsistenciaError(
                f"The index refused {count_of(len(done.errors), 'document')}, and took {done.created:,}.{reason}",
                remedy="correct what the index gives as its reason",
            )
    context.add_output_metadata({"created": done.created, **table("plan", done.plan, consistencia.settings.timezone)})


@dg.op
@guarded
def verify_gaps(
    context: dg.OpExecutionContext,
    config: VerifyConfig,
    consistencia: dg.ResourceParam[Session],
) -> None:
    with consistencia.step(context):
        done = verifying.verify(consistencia.systems, consistencia.project.layers, wait=config.wait)
        _note_changed_gaps(consistencia)
        # A lookup may have found a gap wrong in another way, which changes its layer's checks but none of the counts.
        consistencia.note_a_change(row["layer"] for row in done.still_open)
    consistencia.report_outcome(done)
    consistencia.closing_log.info(for_the_ui(" ".join(done.lines()), consistencia.setup.prefix))
    context.add_output_metadata(
        {"closed": done.closed, "open": done.open_gaps, **table("passes", done.passes, consistencia.settings.timezone)}
    )


def _note_changed_gaps(consistencia: Session) -> None:
    """Has the views and the pages brought up to date after a job that may have changed gaps.

    The views read the ledgers, so they show closed gaps by themselves. They have a clock built in, and
    `follow_the_clock` makes them again only if CONSISTENCIA_NOW has changed since they were made.
    """
    follow_the_clock(consistencia.systems, consistencia.project.layers)
    consistencia.note_a_change()


@dg.graph(
    name="consistencia_reprocess_steps",
    description=_REPROCESS,
)
def reprocess() -> None:
    reprocess_gaps()


@dg.graph(name=reprocess.name, description=_REPROCESS)
def reprocess_without_invoices() -> None:
    reprocess_gaps_without_invoices()


@dg.graph(
    name="consistencia_reindex_steps",
    description="Repairs the index with no pipeline, by creating the missing documents of `rfcs` from the log."
    " It only plans, unless `apply` is true.",
)
def reindex() -> None:
    reindex_gaps()


@dg.graph(
    name="consistencia_verify_steps",
    description="Launch it after a repair. It looks up the open gaps by key, and closes those that are mended.",
)
def verify() -> None:
    verify_gaps()


def repair_graphs(project: Project) -> dict[str, dg.GraphDefinition]:
    """The repairs that the project can use, by job.

    `reindex` writes to the index, so it needs a layer that reads that.
    """
    if not project.repairable:
        return {}
    has_index = any("index" in layer.reads for layer in project.repairable)
    sending = {"reprocess": reprocess if project.invoice_layers else reprocess_without_invoices}
    return {**sending, "reindex": reindex} if has_index else sending
