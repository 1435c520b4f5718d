"""Sends what a pass has planned: the canaries first, and the rest only once the canaries have arrived.

A pass is one round of sending repair messages to the pipeline, which is whatever writes the copy. A route is the way by
which they reach it, and a route's watcher tells whether they have arrived. A candidate is a record that the pass may
send. A `Choice` says which records those are. A pass is automatic if a sensor or `tick` started it. An installation is
a state directory with its processes, and several may share the ledgers.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import chain

from consistencia_assets.core.errors import SystemFault, describe
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.ledgers import ATTEMPTS, CANARIES
from consistencia_assets.tracking.repair.canaries import Canaries
from consistencia_assets.tracking.repair.candidate import Candidate
from consistencia_assets.tracking.repair.choice import Choice, by_route
from consistencia_assets.tracking.repair.due import is_overtaken
from consistencia_assets.tracking.repair.lookups import look_up_chosen_gaps
from consistencia_assets.tracking.repair.messages import Sender, Sent, record
from consistencia_assets.tracking.repair.plan import Plan, still_to_send
from consistencia_assets.tracking.repair.route import Publish, Route, Watcher
from consistencia_assets.warehouse.interface import WorkTable
from consistencia_assets.warehouse.work import WorkArea

# A batch is recorded after it is sent, so a kill in between sends that batch twice, and never skips one.
_BATCH_SIZE = 5_000


@dataclass(frozen=True)
class _OpenRoute:
    """A route that has messages in this pass."""

    layers: Sequence[Layer]
    sender: Sender
    watcher: Watcher


@dataclass(frozen=True)
class Pass:
    """One round of sending, for which the plan has been made. The id of its work area identifies it in the ledgers."""

    systems: Systems
    work: WorkArea
    layers: Sequence[Layer]
    choice: Choice
    # The table that `plan_candidates` made, and its figures.
    planned: WorkTable
    plan: Plan

    def send(self, connections: Mapping[Route, Publish], canary_wait: timedelta) -> int | None:
        """Sends the planned messages, and returns how many. With no `canary_wait`, it sends no canaries.

        None means that an automatic pass stopped after its canaries, to give way to another installation's pass.
        """
        routes = list(self._open_routes(connections))
        canaries = self._send_canaries(routes, canary_wait) if canary_wait else []
        if canaries:
            if self.choice.automatic and is_overtaken(self.systems, self.work.id):
                return None
            # Canaries count as attempts only from now on, so that a pipeline which is off uses up no gap's attempts.
            record(self.systems, self.work, ATTEMPTS, [row for sent in canaries for row in sent.ledger_rows])
            # The wait may have been long, and the pipeline may have worked through older messages meanwhile. This
            # lookup closes the gaps that it has repaired, so that they are not sent.
            look_up_chosen_gaps(self.systems, self.layers, self.choice)
        return self._send_the_rest(routes, [canary for sent in canaries for canary in sent.accepted])

    def _open_routes(self, connections: Mapping[Route, Publish]) -> Iterator[_OpenRoute]:
        choice, layers_with_messages = self.choice, {row["layer"] for row in self.plan.by_group}
        for route, layers in by_route(self.layers).items():
            if names := {layer.name for layer in layers} & layers_with_messages:
                publish = connections[route]
                sender = Sender(self.systems.settings, route, publish, self.work.id, choice.tag, choice.automatic)
                yield _OpenRoute(layers, sender, route.watcher(self.systems, names))

    def _send_canaries(self, routes: Sequence[_OpenRoute], wait: timedelta) -> list[Sent]:
        """Sends each route's canaries and waits for them. Returns what was sent, or raises if the pass must stop.

        It must stop if a canary does not arrive, unless a further message shows that the pipeline is running.
        """
        to_send = still_to_send(self.systems, self.work, self.layers, self.planned)
        sent_by_route = []
        for route in routes:
            canaries = Canaries(self.systems, route.layers, route.watcher)
            # `still_needed` drops the candidates without a gap, such as out-of-date documents, that are right by now.
            needed = chain.from_iterable(map(route.watcher.still_needed, self._batches(to_send, route)))
            if not (chosen := canaries.choose(needed)):
                continue
            sent = route.sender.send(chosen)
            record(self.systems, self.work, CANARIES, sent.ledger_rows)
            if sent.failure:
                raise sent.failure
            canaries.require_arrival(chosen, chain.from_iterable(self._batches(to_send, route)), route.sender, wait)
            sent_by_route.append(sent)
        return sent_by_route

    def _send_the_rest(self, routes: Sequence[_OpenRoute], canaries: Sequence[Candidate]) -> int:
        """Sends all that is still wrong, except the canaries. Returns the number of messages, canaries included."""
        to_send = still_to_send(self.systems, self.work, self.layers, self.planned)
        messages, already_sent = len(canaries), {canary.identity for canary in canaries}
        for route in routes:
            for batch in self._batches(to_send, route):
                needed = route.watcher.still_needed(batch)
                sent = route.sender.send([candidate for candidate in needed if candidate.identity not in already_sent])
                record(self.systems, self.work, ATTEMPTS, sent.ledger_rows)
                messages += len(sent.accepted)
                if failure := sent.failure:
                    progress = f"{messages:,} of {self.plan.messages:,} were sent, and the same command sends the rest."
                    raise SystemFault(failure.system, f"{describe(failure)} {progress}", transient=failure.transient)
                self.systems.progress("Sending", messages, self.plan.messages)
        return messages

    def _batches(self, candidates: WorkTable, route: _OpenRoute) -> Iterator[list[Candidate]]:
        """Reads the candidates that go by the route, at most _BATCH_SIZE at a time."""
        names = {layer.name for layer in route.layers}
        for stored in self.work.batches(candidates):
            for start in range(0, stored.num_rows, _BATCH_SIZE):
                rows = stored.slice(start, _BATCH_SIZE).to_pylist()
                yield [Candidate(**row) for row in rows if row["layer"] in names]
