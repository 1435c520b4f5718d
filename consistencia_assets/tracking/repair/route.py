"""What a layer supplies in order to be repaired: a `Route`, and perhaps a `Watcher` of its own.

A pass is one round of sending repair messages to the pipeline, which is whatever writes the copy. A candidate is a
record that the pass may send.
"""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from typing import ClassVar

from consistencia_assets.core.errors import ConsistenciaError, SystemFault
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.repair.candidate import Candidate
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import Fragment

# Sends messages and waits until each is accepted or refused. For each message in turn it returns the failure, or None
# if the message was accepted.
Publish = Callable[[Sequence[Row]], Sequence[SystemFault | None]]


class Route(ABC):
    """The way by which messages reach the pipeline that writes a layer's copy. Several layers may share one.

    A subclass needs only `messages` and `connect`.
    """

    # How many messages the pipeline handles in a second, if that is known. A plan estimates its duration from this.
    messages_per_second: ClassVar[int | None] = None
    # For each reason that `why_unsendable` can give, the end of the sentence "Left out: 3 that …".
    left_out_reasons: ClassVar[Mapping[str, str]] = {}

    @abstractmethod
    def messages(self, systems: Systems, marked: Sequence[tuple[Candidate, str]]) -> Sequence[Row | None]:
        """For each candidate, the JSON object that asks the pipeline to write its record again.

        None means that the source no longer has the record, so nothing is sent. Each candidate comes with a *mark*,
        which is unique to its message and is stored with the attempt. The message may carry it, or ignore it.
        """

    @abstractmethod
    def connect(self, systems: Systems) -> AbstractContextManager[Publish]:
        """Opens the connection for one pass. It raises if it can tell that messages would be lost."""

    @property
    def setting_names(self) -> Sequence[str]:
        """The settings that the route needs in `Settings.named`, in upper case."""
        return ()

    @property
    def may_show_a_message(self) -> bool:
        """Whether the terminal may show a sample of the messages."""
        return True

    def try_out(self, systems: Systems) -> str:
        """For `doctor`: fails as a pass would, and sends nothing. It returns a sentence on what it found."""
        with self.connect(systems):
            return "Messages can be sent."

    def why_unsendable(self) -> Fragment:
        """An SQL expression on a gap's state, named `gap`: the reason why no message can be made for it, or NULL."""
        return Fragment("CAST(NULL AS STRING)")

    def watcher(self, systems: Systems, layer_names: Collection[str]) -> "Watcher":
        """What follows the messages of one pass, which has candidates of the named layers."""
        return Watcher()


class Watcher:
    """Tells whether messages have had their effect.

    By default a message has arrived once a lookup by key closes its gap, which works for any layer. A subclass can add
    evidence that is cheaper or stricter.
    """

    def destination(self, candidate: Candidate) -> str:
        """The part of the copy in which the record belongs. A pass sends one canary to each destination."""
        return ""

    def is_costly_to_watch(self, candidate: Candidate) -> bool:
        """Whether a pass should prefer another candidate as its canary, other things being equal."""
        return False

    def needs_lookup(self, canary: Candidate) -> bool:
        """Whether the canary counts as arrived only once a lookup by key has closed its gap."""
        return True

    def not_arrived(self, canaries: Sequence[Candidate]) -> Iterator[Candidate]:
        """Yields the canaries that this watcher's own evidence shows not to have arrived. It may yield one twice.

        The cheapest evidence should come first, because some callers stop at the first canary. It raises
        `CanaryAstray` if a canary has arrived in the wrong place.
        """
        return iter(())

    def still_needed(self, candidates: Sequence[Candidate]) -> Sequence[Candidate]:
        """The candidates that still need a message.

        Some candidates are not gaps, such as documents that are only out of date. A subclass drops those of them that
        have become right since they were selected. A gap needs no such care, since `Repair` looks it up first.
        """
        return candidates

    def control(self) -> "Control | None":
        """A record with which to test whether the pipeline is running, or None if there is no such record."""
        return None


@dataclass(frozen=True)
class Control:
    """A record that the pipeline has delivered before, and so is known not to drop."""

    record: Candidate
    # Tells whether the pipeline has delivered the record again since this Control was made.
    has_arrived: Callable[[], bool]


class CanaryAstray(ConsistenciaError):
    """The pipeline wrote a canary to the wrong place, so it would misplace every other record too."""
