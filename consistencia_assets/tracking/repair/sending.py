"""Sends what a pass has planned: the canaries first, and the rest only once the canaries have arrived.

A pass is one round of sending repair messages to the pipeline, which is whatever writes the copy. A route is the way by
which they reach it, and a route's watcher tells whether they have arrived. A candidate is a record that the pass may
send. A `Choice` says which records those are. A pass is automatic if a sensor or `tick` started it. An installation is
a state directory with its processes, and several may share the ledgers.
"""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from itertools import chain

from consistencia_assets.core.errors import ConsistenciaError, SystemFault, describe
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.ledgers import ATTEMPTS, CANARIES
from consistencia_assets.tracking.repair.canaries import Canaries
from consistencia_assets.tracking.repair.candidate import Candidate
from consistencia_assets.tracking.repair.choice import Choice
from consistencia_assets.tracking.repair.due import is_overtaken
from consistencia_assets.tracking.repair.lookups import look_up_chosen_gaps
from consistencia_assets.tracking.repair.messages import Sender, Sent, record
from consistencia_assets.tracking.repair.plan import Plan, still_to_send
from consistencia_assets.tracking.repair.route import Publish, Route, Watcher
from consistencia_assets.warehouse.interface import WorkTable
from consistencia_assets.warehouse.work import WorkArea

# A batch is recorded after it is sent, so a kill in between sends that batch twice, and never skips one.
_BATCH_SIZE = 5_000
# If a pipeline refuses this many canaries in turn, it is the message's form that it refuses, and not one row.
_MOST_REFUSED_CANARIES = 3


@dataclass(frozen=True)
class Pass:
    """One round of sending by one route, for which the plan has been made.

    Its work area's id is its own in the ledgers.
    """

    systems: Systems
    work: WorkArea
    route: Route
    # The layers that share the route.
    layers: Sequence[Layer]
    choice: Choice
    # The table that `plan_candidates` made, and its figures.
    planned: WorkTable
    plan: Plan
    # Why each message that the pipeline has refused was refused, by the identity of its candidate.
    _refused: dict[object, SystemFault] = field(default_factory=dict)

    def send(self, publish: Publish, canary_wait: timedelta) -> int | None:
        """Sends the planned messages, and returns how many. With no `canary_wait`, it sends no canaries.

        None means that an automatic pass stopped after its canaries, to give way to another installation's pass.
        """
        sender = Sender(self.systems, self.route, publish, self.work.id, self.choice.tag, self.choice.automatic)
        watcher = self.route.watcher(self.systems, {row["layer"] for row in self.plan.by_group})
        canaries = self._send_canaries(sender, watcher, canary_wait) if canary_wait else None
        if canaries:
            if self.choice.automatic and is_overtaken(self.systems, self.layers, self.work.id):
                return None
            # Canaries count as attempts only from now on, so that a pipeline which is off uses up no gap's attempts.
            record(self.systems, self.work, ATTEMPTS, canaries.ledger_rows)
            # The wait may have been long, and the pipeline may have worked through older messages meanwhile. This
            # lookup closes the gaps that it has repaired, so that they are not sent.
            look_up_chosen_gaps(self.systems, self.layers, self.choice)
        return self._send_the_rest(sender, watcher, canaries.accepted if canaries else [])

    def _send_canaries(self, sender: Sender, watcher: Watcher, wait: timedelta) -> Sent | None:
        """Sends the canaries and waits for them. Returns what was sent, or None if there is nothing to send.

        It raises if a canary does not arrive, unless a further message shows that the pipeline is running.
        """
        to_send = still_to_send(self.systems, self.work, self.layers, self.planned)
        canaries = Canaries(self.systems, self.layers, watcher)
        while True:
            # `still_needed` drops the candidates without a gap, such as out-of-date documents, that are right by now.
            needed = chain.from_iterable(map(watcher.still_needed, self._batches(to_send)))
            if not (chosen := canaries.choose(one for one in needed if one.identity not in self._refused)):
                return None
            sent = sender.send(chosen)
            record(self.systems, self.work, CANARIES, sent.ledger_rows)
            if sent.failure:
                raise sent.failure
            self._count_as_attempts(sent)
            if sent.accepted or not sent.refused:
                break
            if len(self._refused) >= _MOST_REFUSED_CANARIES:
                raise sent.refused[0][2]
        if not sent.accepted:
            raise ConsistenciaError(
                "The source no longer has the row that was to be the canary, so nothing was sent.",
                remedy="run the comparison again, and then the repair",
            )
        canaries.require_arrival(sent.accepted, chain.from_iterable(self._batches(to_send)), sender, wait)
        return sent

    def _send_the_rest(self, sender: Sender, watcher: Watcher, canaries: Sequence[Candidate]) -> int:
        """Sends all that is still wrong, except the canaries. Returns the number of messages, canaries included."""
        to_send = still_to_send(self.systems, self.work, self.layers, self.planned)
        messages, already_sent = len(canaries), {*(canary.identity for canary in canaries), *self._refused}
        for batch in self._batches(to_send):
            needed = watcher.still_needed(batch)
            sent = sender.send([candidate for candidate in needed if candidate.identity not in already_sent])
            record(self.systems, self.work, ATTEMPTS, sent.ledger_rows)
            self._count_as_attempts(sent)
            messages += len(sent.accepted)
            if failure := sent.failure:
                progress = f"{messages:,} of {self.plan.messages:,} were sent, and the same command sends the rest."
                raise SystemFault(failure.system, f"{describe(failure)} {progress}", transient=failure.transient)
            self.systems.progress("Sending", messages, self.plan.messages)
        if refusal := next(iter(self._refused.values()), None):
            progress = f"It refused {len(self._refused):,} and took {messages:,}. A refused one counts as an attempt."
            raise SystemFault(refusal.system, f"{describe(refusal)} {progress}")
        return messages

    def _count_as_attempts(self, sent: Sent) -> None:
        """Records the messages that were refused. Otherwise such a row would be sent for ever, and always first."""
        record(self.systems, self.work, ATTEMPTS, [row for _, row, _ in sent.refused])
        self._refused.update({candidate.identity: refusal for candidate, _, refusal in sent.refused})

    def _batches(self, candidates: WorkTable) -> Iterator[list[Candidate]]:
        """Reads the candidates, at most _BATCH_SIZE at a time."""
        for stored in self.work.batches(candidates):
            for start in range(0, stored.num_rows, _BATCH_SIZE):
                yield [Candidate(**row) for row in stored.slice(start, _BATCH_SIZE).to_pylist()]
