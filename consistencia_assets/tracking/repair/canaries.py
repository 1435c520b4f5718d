"""Canaries are the first messages of a pass. They show whether the pipeline is on, and writes where it should.

A pass is one round of sending repair messages to the pipeline, which is whatever writes the copy. A candidate is a
record that the pass may send, and its destination is the part of the copy in which it belongs, such as one index. A
control is a message for a record that the pipeline has delivered before. If the control arrives and the canaries do
not, the pipeline is on and drops those records.
"""

import time
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from consistencia_assets.core.errors import ConsistenciaError
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.repair.candidate import Candidate
from consistencia_assets.tracking.repair.lookups import not_confirmed
from consistencia_assets.tracking.repair.messages import Sender
from consistencia_assets.tracking.repair.route import CanaryAstray, Watcher

_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.5, 60
_CONTROL_TAG = "control"
# Until this many canaries have failed, a pipeline that is off is far likelier than one that drops those records.
_FAILURES_BEFORE_A_CONTROL = 2


@dataclass(frozen=True)
class Canaries:
    """Chooses and watches the canaries of one route, which is the way by which messages reach one pipeline."""

    systems: Systems
    # The layers that share the route.
    layers: Sequence[Layer]
    # Tells where a candidate belongs, and whether its message has arrived.
    watcher: Watcher

    def choose(self, candidates: Iterable[Candidate]) -> list[Candidate]:
        """At most one candidate for each destination, the least tried, so that one bad record blocks nothing."""
        best: dict[str, Candidate] = {}
        for candidate in candidates:
            destination = self.watcher.destination(candidate)
            best[destination] = min(best.get(destination, candidate), candidate, key=self._rank)
        # A destination whose candidates have all been canaries before gets none. If the pipeline drops those records,
        # waiting for one would block the other destinations for ever. A pass still sends at least one canary.
        untried = [canary for canary in best.values() if not canary.times_as_canary]
        return untried or sorted(best.values(), key=self._rank)[:1]

    def require_arrival(
        self, canaries: Sequence[Candidate], candidates: Iterable[Candidate], sender: Sender, patience: timedelta
    ) -> None:
        """Waits for the canaries that were sent, and raises unless the pass may go ahead.

        It may if they all arrive within `patience`, or if a control message shows that the pipeline is running and has
        dropped them. `candidates` are all that the pass still has to send, and are read only if a canary is lost.
        """
        lost = self._wait_for(canaries, patience)
        if not lost:
            return
        # A candidate that has been a canary and is still to be sent has failed as one.
        earlier_failures = sum(candidate.times_as_canary for candidate in candidates)
        has_failed_twice = any(canary.times_as_canary for canary in lost)
        may_be_dropped = earlier_failures >= _FAILURES_BEFORE_A_CONTROL or has_failed_twice
        if may_be_dropped and self._control_arrives(sender, patience):
            self.systems.announce(f"The pipeline is running, and dropped {len(lost)} of {len(canaries)} canaries.")
            return
        # A record's key is data, which an error may not quote. So a canary is named by its gap, unless it is an
        # invoice, whose `id` and RFC may be shown.
        names = ", ".join(
            f"{canary.id} of {canary.group_name}" if canary.id else f"the gap {canary.gap_id}" for canary in lost
        )
        raise ConsistenciaError(
            f"{len(lost)} of {len(canaries)} canaries did not arrive where they belong"
            f" in {patience.total_seconds():g} s ({names}): is the pipeline running?"
            " No other gap was sent, and no attempt was spent.",
            remedy="start the pipeline",
        )

    def have_arrived(self, canaries: Sequence[Candidate]) -> bool:
        """Whether all the canaries of an earlier pass are by now where they belong. This does not wait."""
        try:
            return next(self._not_arrived(canaries), None) is None
        except CanaryAstray:
            return False

    def _rank(self, candidate: Candidate) -> tuple[int, int, bool, str]:
        """Sorts the best canary first: the least tried, and then the cheapest to watch. The key only breaks ties."""
        is_costly = self.watcher.is_costly_to_watch(candidate)
        return candidate.times_as_canary, candidate.attempts, is_costly, candidate.id or candidate.record_key or ""

    def _wait_for(self, canaries: Sequence[Candidate], patience: timedelta) -> list[Candidate]:
        """Returns the canaries that have not arrived when `patience` runs out."""
        waiting = list(canaries)
        for _ in _poll(patience):
            not_arrived = set(self._not_arrived(waiting))
            waiting = [canary for canary in waiting if canary in not_arrived]
            if not waiting:
                break
            self.systems.progress("Waiting for the canaries", len(canaries) - len(waiting), len(canaries))
        return waiting

    def _not_arrived(self, canaries: Sequence[Candidate]) -> Iterator[Candidate]:
        """Yields the canaries that have not arrived, some perhaps twice. The lookups, which cost most, come last."""
        yield from self.watcher.not_arrived(canaries)
        yield from not_confirmed(self.systems, self.layers, list(filter(self.watcher.needs_lookup, canaries)))

    def _control_arrives(self, sender: Sender, patience: timedelta) -> bool:
        """Sends a record that the pipeline has delivered before, and returns whether it is delivered again in time.

        Nothing else can tell a pipeline that is off from one that drops every canary.
        """
        control = self.watcher.control()
        if not control:
            return False
        if failure := replace(sender, tag=_CONTROL_TAG).send([control.record]).failure:
            raise failure
        return any(control.has_arrived() for _ in _poll(patience))


def _poll(patience: timedelta) -> Iterator[None]:
    """Yields at once, then after pauses that double, and for the last time when `patience` runs out."""
    deadline, pause = time.monotonic() + patience.total_seconds(), _FIRST_PAUSE_SECONDS
    yield
    while (seconds_left := deadline - time.monotonic()) > 0:
        time.sleep(min(pause, seconds_left))
        pause = min(2 * pause, _LONGEST_PAUSE_SECONDS)
        yield
