"""`Repair`, through which every command, job and sensor plans and makes repairs.

A pass is one round of sending repair messages to the pipeline, which is whatever writes the copy. A `Choice` says which
records it sends. An automatic pass is one that a sensor or `tick` starts, and a `Hold` is a reason why such a pass may
not send. A route is the way by which messages reach a pipeline. An installation is a state directory with its
processes, and several may share the ledgers.
"""

from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager, ExitStack
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from functools import partial
from typing import Generic, TypeVar

from consistencia_assets.core.errors import ConsistenciaError, Refused, SystemFault
from consistencia_assets.core.locks import file_lock
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.groups import require_known_groups
from consistencia_assets.tracking.layers.layer import Layer, gaps_of
from consistencia_assets.tracking.repair.choice import Choice, by_route
from consistencia_assets.tracking.repair.due import Due, Hold, find_due
from consistencia_assets.tracking.repair.lookups import look_up_chosen_gaps
from consistencia_assets.tracking.repair.plan import Plan, plan_candidates, summarise
from consistencia_assets.tracking.repair.route import Publish, Route
from consistencia_assets.tracking.repair.sending import Pass
from consistencia_assets.warehouse.interface import Query, Row, WorkTable
from consistencia_assets.warehouse.sql import sql, sql_file
from consistencia_assets.warehouse.work import WorkArea, temporary_work

# How long a pass waits for its canaries, unless it is told otherwise.
CANARY_WAIT = timedelta(minutes=10)

T = TypeVar("T")


@dataclass(frozen=True)
class Reprocessed:
    """The result of a pass."""

    plan: Plan
    # How many messages were sent. None means that the pass was only planned.
    sent: int | None = None
    # Why an automatic pass was only planned, for some route or for all.
    held_back: Hold | None = None
    # With several routes, the first error of one of them. It did not stop the others, and the caller must raise it.
    failure: ConsistenciaError | None = None


@dataclass(frozen=True)
class WrittenDirectly(Generic[T]):
    """The result of `Repair.write_directly`."""

    # How many records each group lacked just before the write. The group that lacked most comes first.
    missing: dict[str, int]
    # What the writing function returned. None means that nothing was missing, so the function was not called.
    result: T | None = None
    # How many records a lookup still did not find after the write.
    still_missing: int = 0


class Repair:
    """Repairs the gaps of some layers, either by sending messages to their pipelines or by writing to the copy."""

    def __init__(self, systems: Systems, layers: Sequence[Layer]) -> None:
        """Layers that have no repair are ignored, so a caller may pass every layer of a project."""
        self._systems = systems
        self._layers = [layer for layer in layers if layer.repair]
        # How many messages the pipelines have taken. A pass that fails midway has no result to say so.
        self._accepted = 0

    def due(self) -> Due:
        """What an automatic pass would send now, and whether it may."""
        return find_due(self._systems, self._layers)

    def require_known(self, choice: Choice) -> None:
        """Raises unless the chosen layers have published a run, and know each of the chosen groups."""
        require_known_groups(self._systems, self._layers_of(choice), choice.groups)

    def plan(self, choice: Choice, *, for_the_terminal: bool = False) -> Reprocessed:
        """What `send` would send, going by the ledgers alone. This sends nothing and records nothing.

        Only `for_the_terminal` does the plan of a comparison have a sample message, which has values of its source.
        """
        self.require_known(choice)
        return Reprocessed(self._plan(self._layers_of(choice), choice, for_the_terminal=for_the_terminal))

    def send(self, choice: Choice, canary_wait: timedelta = CANARY_WAIT) -> Reprocessed:
        """Sends a message for each chosen record that is still wrong. With no `canary_wait`, it sends no canaries.

        An automatic pass keeps to REPROCESS_APPLY and REPROCESS_MAX, and gives way to any other repair. When one of
        these holds it back, it returns its plan and the reason.

        Each route has a pass of its own, so that a pipeline which is off does not keep the others' gaps waiting.
        """
        self.require_known(choice)
        layers = self._layers_of(choice)
        routes = by_route(layers)
        if len(routes) > 1:
            # A pipeline that has nothing to repair need not be reachable.
            with_gaps = {row["layer"] for row in gaps_of(self._systems, layers).open_by_group()}
            routes = {route: own for route, own in routes.items() if with_gaps & {layer.name for layer in own}}
        if choice.automatic and len(routes) > 1:
            # The routes share one daily limit. In a fixed order, the first could use a part of it every day, and never
            # leave enough for the last.
            routes = dict(sorted(routes.items(), key=lambda route: self._waiting_since(route[1])))
        passes: list[Reprocessed] = []
        failures, sent_by_failed = [], 0
        for route, own_layers in routes.items():
            sent, accepted_before = sent_by_failed + sum(done.sent or 0 for done in passes), self._accepted
            if choice.limit and sent >= choice.limit:
                break
            try:
                own_choice = replace(choice, limit=choice.limit and choice.limit - sent)
                passes.append(self._send_by(route, own_layers, own_choice, canary_wait))
            except ConsistenciaError as error:
                failures.append(error)
                sent_by_failed += self._accepted - accepted_before
        if failures and not any(done.sent for done in passes):
            raise failures[0]
        if not passes:
            return Reprocessed(self._plan(layers, choice), sent=0)
        counts = [done.sent for done in passes if done.sent is not None]
        holds = [done.held_back for done in passes if done.held_back and (done.plan.messages or len(passes) == 1)]
        return Reprocessed(
            Plan.joined([done.plan for done in passes if done.sent] or [done.plan for done in passes]),
            sent=sum(counts) + sent_by_failed if any(counts) or not holds else None,
            held_back=next(iter(holds), None),
            failure=next(iter(failures), None),
        )

    def _send_by(self, route: Route, layers: Sequence[Layer], choice: Choice, canary_wait: timedelta) -> Reprocessed:
        """One pass, for the layers that share the route."""
        if hold := self._hold(layers, choice):
            return Reprocessed(self._plan(layers, choice), held_back=hold)
        with ExitStack() as locked:
            try:
                locked.enter_context(self.lock())
            except Refused:
                if not choice.automatic:
                    raise
                return Reprocessed(self._plan(layers, choice), held_back="under_way")
            return self._send_under_lock(route, layers, choice, canary_wait)

    def count_closed(self) -> int:
        """How many of the layers' gaps have ever been closed."""
        return WorkArea(self._systems.warehouse).count(gaps_of(self._systems, self._layers).closures())

    def count_missing(self, groups: Sequence[str]) -> dict[str, int]:
        """How many records `write_directly` would be given for each of the groups, the largest count first."""
        query = sql(
            "SELECT rfc, COUNT(*) AS records FROM {{ missing }} GROUP BY rfc ORDER BY records DESC, rfc",
            missing=self._missing_records(groups),
        )
        return {row["rfc"]: row["records"] for row in WorkArea(self._systems.warehouse).rows(query)}

    def write_directly(self, groups: Sequence[str], write: Callable[[WorkArea, WorkTable], T]) -> WrittenDirectly[T]:
        """Has `write` create the groups' missing records in the copy. It sends no message, and so spends no attempt.

        `write` gets a table of the records that a fresh lookup still misses, with the ledgers' columns rfc, clave and
        uuid. Afterwards another lookup closes the gaps of the records that it finds.
        """
        systems, choice = self._systems, Choice(groups=tuple(groups))
        with self.lock(), temporary_work(systems.warehouse) as work:
            look_up_chosen_gaps(systems, self._layers, choice)
            missing = self.count_missing(groups)
            if not missing:
                return WrittenDirectly(missing)
            result = write(work, work.build("missing_records", self._missing_records(groups)))
            look_up_chosen_gaps(systems, self._layers, choice)
            return WrittenDirectly(missing, result, sum(self.count_missing(groups).values()))

    def lock(self) -> AbstractContextManager[None]:
        """Held during a repair. A second repair is refused and does not wait, since its plan would go out of date."""
        return file_lock(self._systems.settings.consistencia_home, "repair", wait=timedelta(0))

    def _send_under_lock(
        self, route: Route, layers: Sequence[Layer], choice: Choice, canary_wait: timedelta
    ) -> Reprocessed:
        systems = self._systems
        with temporary_work(systems.warehouse) as work, route.connect(systems) as publish:
            # The lookup closes the gaps that are right by now. `were_gaps` has those that the choice names one by one,
            # as they were before it.
            were_gaps = look_up_chosen_gaps(systems, layers, choice)
            planned = plan_candidates(systems, work, layers, choice, were_gaps)
            plan = summarise(systems, work, layers, choice, planned)
            # A layer may have published more gaps since the limits were checked.
            if hold := self._hold(layers, choice):
                return Reprocessed(plan, held_back=hold)
            if not plan.messages:
                return Reprocessed(plan, sent=0)
            sent = Pass(systems, work, route, layers, choice, planned, plan).send(
                partial(self._counting, publish), canary_wait
            )
            # Another installation sent its canaries first, so this pass has given way.
            if sent is None:
                return Reprocessed(plan, held_back="under_way")
            return Reprocessed(plan, sent)

    def _counting(self, publish: Publish, messages: Sequence[Row]) -> Sequence[SystemFault | None]:
        failures = publish(messages)
        self._accepted += sum(failure is None for failure in failures)
        return failures

    def _plan(self, layers: Sequence[Layer], choice: Choice, *, for_the_terminal: bool = False) -> Plan:
        with temporary_work(self._systems.warehouse) as work:
            planned = plan_candidates(self._systems, work, layers, choice)
            return summarise(self._systems, work, layers, choice, planned, for_the_terminal=for_the_terminal)

    def _hold(self, layers: Sequence[Layer], choice: Choice) -> Hold | None:
        """Why a pass for these layers may not send now. Nothing holds back a pass that a person has started."""
        return find_due(self._systems, layers).held_back if choice.automatic else None

    def _waiting_since(self, layers: Sequence[Layer]) -> datetime:
        """When the oldest of these layers' due gaps was found, or now if none is due."""
        return find_due(self._systems, layers).oldest_found_at or self._systems.settings.now()

    def _layers_of(self, choice: Choice) -> list[Layer]:
        return [choice.layer] if choice.layer else list(filter(choice.selection.applies_to, self._layers))

    def _missing_records(self, groups: Sequence[str]) -> Query:
        states = gaps_of(self._systems, self._layers).own_states(groups)
        return sql_file("tracking/repair/missing_records.sql", states=states)
