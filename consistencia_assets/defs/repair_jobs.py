"""Repairs as op jobs, so that "Materialize all" never sends a message. Each only plans unless told more."""

from datetime import timedelta

import dagster as dg
from pydantic import Field

from consistencia_assets.compare import verify as verifying
from consistencia_assets.core.errors import BadRequest, ConsistenciaError
from consistencia_assets.core.times import parse_time
from consistencia_assets.defs.display import report_key, table
from consistencia_assets.defs.failures import failing_clearly
from consistencia_assets.defs.gap_assets import observe_gaps
from consistencia_assets.defs.session import Session
from consistencia_assets.invoices.keys import typed_rfcs
from consistencia_assets.invoices.repair import reindex as reindexing
from consistencia_assets.invoices.repair import reprocess as reprocessing
from consistencia_assets.invoices.repair.plan import Choice, due_automatically
from consistencia_assets.monitoring.dashboards import follow_the_clock
from consistencia_assets.project.project import Project
from consistencia_assets.store.ledgers import ATTEMPTS

ATTEMPTS_KEY = report_key(ATTEMPTS)
# On a run that wrote nothing, and so does not show that a repair which failed would now work.
PLAN_TAG = "consistencia/plan"


class ReprocessConfig(dg.Config):
    publish: bool = Field(default=False, description="Send the messages. Otherwise only show the plan.")
    layer: str = Field(default="", description="ingestion or source. Empty: both.")
    rfcs: list[str] = Field(default=[], description="Only these RFCs.")
    ids: list[str] = Field(default=[], description="Only these invoices, by id or uuid, whether gaps or not.")
    limit: int | None = Field(default=None, description="At most this many messages.")
    tag: str | None = Field(default=None, description="Names the pass. A new one sends again at once.")
    load_dts_desde: str = Field(default="", description="Only invoices written since this date or time.")
    anomalies: bool = Field(default=False, description="Also documents out of date or in the wrong index.")
    canary_wait: float = Field(
        default=reprocessing.CANARY_WAIT.total_seconds(), description="Seconds to wait for canaries. 0: send none."
    )
    automatic: bool = Field(default=False, description="Keep to the sensor's limits, whatever `publish` says.")

    def choice(self, project: Project) -> Choice:
        if not 0 <= self.canary_wait <= 3600:
            raise BadRequest("--canary-wait is from 0 to 3600 seconds.")
        return Choice(
            project.named(self.layer) if self.layer else None,
            typed_rfcs(self.rfcs),
            self.limit,
            self.tag and self.tag.strip(),
            parse_time(self.load_dts_desde) if self.load_dts_desde else None,
            self.anomalies,
            self.automatic,
            tuple(self.ids),
        )


class ReindexConfig(dg.Config):
    rfcs: list[str] = Field(description="The RFCs whose open ingestion gaps to reindex.")
    apply: bool = Field(default=False, description="Create the documents. Otherwise only show the plan.")


class VerifyConfig(dg.Config):
    wait: bool = Field(default=False, description="Go on while more keep arriving.")


@dg.op
def reprocess_gaps(
    context: dg.OpExecutionContext,
    config: ReprocessConfig,
    consistencia: dg.ResourceParam[Session],
) -> None:
    with failing_clearly(context, consistencia.settings):
        choice, publish = config.choice(consistencia.project), config.publish
        if config.automatic:
            held_back = due_automatically(consistencia.systems).held_back
            publish = not held_back
            context.log.info(f"Only the plan is shown: {held_back}." if held_back else "Sending what is due.")
        if publish:
            done = reprocessing.reprocess(consistencia.systems, choice, timedelta(seconds=config.canary_wait))
            _after_a_look(context, consistencia)
        else:
            done = reprocessing.plan_only(consistencia.systems, choice)
    consistencia.tell(done)
    context.log.info(" ".join(done.plan.lines()))
    metadata = {"planned": done.plan.messages, **table("by_rfc", done.plan.by_rfc)}
    if done.sent:
        context.log_event(dg.AssetMaterialization(ATTEMPTS_KEY, metadata={"sent": done.sent, **metadata}))
    else:
        context.instance.add_run_tags(context.run.run_id, {PLAN_TAG: "true"})
        sample = {"sample_message": dg.MetadataValue.json(done.plan.sample or {})}
        context.log_event(dg.AssetObservation(ATTEMPTS_KEY, "Nothing was sent.", metadata={**metadata, **sample}))


@dg.op
def reindex_gaps(
    context: dg.OpExecutionContext,
    config: ReindexConfig,
    consistencia: dg.ResourceParam[Session],
) -> None:
    with failing_clearly(context, consistencia.settings):
        done = (reindexing.reindex if config.apply else reindexing.plan_reindex)(
            consistencia.systems, typed_rfcs(config.rfcs)
        )
        consistencia.tell(done)
        if config.apply:
            _after_a_look(context, consistencia)
        else:
            context.instance.add_run_tags(context.run.run_id, {PLAN_TAG: "true"})
        if done.caveat:
            context.log.warning(done.caveat)
        for error in done.errors[:100]:
            context.log.error(str(error))
        if done.errors:
            raise ConsistenciaError(f"The index refused {len(done.errors):,} document(s), and took {done.created:,}.")
    context.add_output_metadata({"created": done.created, **table("plan", done.plan)})


@dg.op
def verify_gaps(
    context: dg.OpExecutionContext,
    config: VerifyConfig,
    consistencia: dg.ResourceParam[Session],
) -> None:
    with failing_clearly(context, consistencia.settings):
        done = verifying.verify(consistencia.systems, consistencia.project.layers, wait=config.wait)
        _after_a_look(context, consistencia)
    consistencia.tell(done)
    context.log.info(" ".join(done.lines()))
    context.add_output_metadata({"closed": done.closed, "open": done.open_gaps, **table("passes", done.passes)})


def _after_a_look(context: dg.OpExecutionContext, consistencia: Session) -> None:
    follow_the_clock(consistencia.systems, consistencia.project.layers)
    observe_gaps(context, consistencia)


@dg.graph(
    name="consistencia_reprocess_steps", description="Sends gaps to the pipeline again, or shows what it would send."
)
def reprocess() -> None:
    reprocess_gaps()


@dg.graph(
    name="consistencia_reindex_steps",
    description="Creates missing documents from the log, or shows what it would create.",
)
def reindex() -> None:
    reindex_gaps()


@dg.graph(
    name="consistencia_verify_steps", description="Looks up the open gaps by key, and closes those that are mended."
)
def verify() -> None:
    verify_gaps()


REPAIRS = {"reprocess": reprocess, "reindex": reindex}
