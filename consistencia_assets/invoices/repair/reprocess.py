"""Sends gaps to the pipeline again. Only a later look by id says that they were repaired."""

from collections.abc import Iterator
from contextlib import ExitStack, closing
from dataclasses import dataclass, replace
from datetime import timedelta

from consistencia_assets.core.errors import ConsistenciaError, Refused, SystemFault, describe
from consistencia_assets.invoices.index.layout import Layout, read_layout
from consistencia_assets.invoices.repair import canaries
from consistencia_assets.invoices.repair.due import Hold, due_automatically, is_overtaken
from consistencia_assets.invoices.repair.messages import record, send
from consistencia_assets.invoices.repair.plan import Choice, Plan, make_plan, named_gaps
from consistencia_assets.invoices.repair.scope import repair_lock, require_known
from consistencia_assets.store.work import WorkArea, scratch_work
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.pubsub.topic import Topic
from consistencia_assets.tracking.layers.verify import look_again
from consistencia_assets.tracking.ledgers import ATTEMPTS, CANARIES
from consistencia_assets.warehouse.interface import Row

CANARY_WAIT = timedelta(minutes=10)
# Recorded after it is sent, so a kill in between sends a batch twice, and never skips one.
_BATCH = 5_000
# A pipeline that is off is far likelier than a bad invoice, until several canaries have failed.
_FAILURES_BEFORE_A_CONTROL = 2


@dataclass(frozen=True)
class Reprocessed:
    plan: Plan
    # None: only planned.
    sent: int | None = None
    # Why an automatic pass only planned.
    held_back: Hold | None = None


def plan_only(systems: Systems, choice: Choice) -> Reprocessed:
    require_known(systems, choice.layers, choice.rfcs)
    with scratch_work(systems) as work:
        return Reprocessed(make_plan(work, choice))


def reprocess(systems: Systems, choice: Choice, canary_wait: timedelta = CANARY_WAIT) -> Reprocessed:
    """An automatic pass keeps to REPROCESS_APPLY and REPROCESS_MAX, and gives way to any other repair."""
    require_known(systems, choice.layers, choice.rfcs)
    if choice.automatic and (hold := due_automatically(systems, choice.in_use).held_back):
        return replace(plan_only(systems, choice), held_back=hold)
    with ExitStack() as locked:
        try:
            locked.enter_context(repair_lock(systems))
        except Refused:
            if not choice.automatic:
                raise
            return replace(plan_only(systems, choice), held_back="under_way")
        return _send_pass(systems, choice, canary_wait)


def _send_pass(systems: Systems, choice: Choice, canary_wait: timedelta) -> Reprocessed:
    with scratch_work(systems) as work, closing(systems.open_topic()) as topic:
        if caveat := topic.require_subscription():
            systems.announce(caveat)
        were_gaps = [gap["id"] for gap in named_gaps(work, choice) if gap["id"]]
        _look_again(systems, choice)
        plan = make_plan(work, choice, were_gaps)
        # A layer may have published since the limit was checked.
        if choice.automatic and (hold := due_automatically(systems, choice.in_use).held_back):
            return Reprocessed(plan, held_back=hold)
        if not plan.messages:
            return Reprocessed(plan, 0)
        uses_index = systems.settings.elk_host or any(row["layer"] == "ingestion" for row in plan.by_rfc)
        layout = read_layout(systems.elk) if uses_index else None

        first = _send_canaries(work, topic, choice, layout, canary_wait) if canary_wait else []
        if first and choice.automatic and is_overtaken(work):
            return Reprocessed(plan, held_back="under_way")
        record(work, ATTEMPTS, first)
        if first:  # The wait may have been long, and the pipeline may have had older messages to work through.
            _look_again(systems, choice)
        sent, already = len(first), {(row["rfc"], row["id"]) for row in first}
        for batch in _batches(work, layout):
            rest = [row for row in batch if (row["rfc"], row["id"]) not in already]
            taken, failure = send(work, topic, rest, choice.tag, automatic=choice.automatic)
            record(work, ATTEMPTS, taken)
            sent += len(taken)
            if failure:
                stopped = f"{sent:,} of {plan.messages:,} were sent, and the same command sends the rest."
                raise SystemFault("pubsub", f"{describe(failure)} {stopped}", transient=failure.transient)
            systems.progress("Publishing", sent, plan.messages)
        return Reprocessed(plan, sent)


def _look_again(systems: Systems, choice: Choice) -> None:
    named = [gap["gap_id"] for gap in named_gaps(WorkArea(systems), choice)]
    for layer in choice.layers if named or not choice.ids else ():
        look_again(systems, layer, choice.rfcs, named)


def _send_canaries(work: WorkArea, topic: Topic, choice: Choice, layout: Layout | None, wait: timedelta) -> list[Row]:
    chosen = canaries.choose((row for batch in _batches(work, layout) for row in batch), layout)
    sent, failure = send(work, topic, chosen, choice.tag, automatic=choice.automatic)
    record(work, CANARIES, sent)
    if failure:
        raise failure
    if lost := canaries.await_arrival(work.systems, layout, sent, wait):
        failed_before = sum(row["times_canary"] for row in work.read("still_to_send"))
        may_be_dropped = failed_before >= _FAILURES_BEFORE_A_CONTROL or any(row["times_canary"] for row in lost)
        if not (may_be_dropped and canaries.pipeline_is_running(work, topic, wait)):
            names = ", ".join(f"{canary['id']} of {canary['rfc']}" for canary in lost)
            raise ConsistenciaError(
                f"{len(lost)} of {len(sent)} canaries did not arrive where they belong"
                f" in {wait.total_seconds():g} s ({names}): is the pipeline running?"
                " No other gap was sent, and no attempt was spent.",
                remedy="start the pipeline",
            )
        work.systems.announce(f"The pipeline is running, and dropped {len(lost)} of {len(sent)} canaries.")
    return sent


def _batches(work: WorkArea, layout: Layout | None) -> Iterator[list[Row]]:
    """What is planned and has not been put right since."""
    work.build("invoices/repair/still_to_send.sql")
    for stored in work.batches("still_to_send"):
        for start in range(0, stored.num_rows, _BATCH):
            batch = stored.slice(start, _BATCH).to_pylist()
            anomalies = [row for row in batch if row["tipo"] == "anomaly"]
            if layout and anomalies:
                found = canaries.documents_by_uuid(work.systems, layout, anomalies)
                batch = [
                    row
                    for row in batch
                    if row["tipo"] != "anomaly" or not canaries.is_in_place(row, found[row["uuid"]], layout)
                ]
            yield batch
