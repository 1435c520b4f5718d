"""Runs a feed's checks when their results may have changed, and records an alert when one starts or stops failing.

A load looks only at the rows that it writes, so that it need not read the copy. A proof counts over all of it.
"""

from contextlib import suppress
from dataclasses import replace

from consistencia_assets.core.errors import ConsistenciaError, describe
from consistencia_assets.core.foreign import with_pointer
from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.copy.checks import Check
from consistencia_assets.feeds.copy.declaration import Copy
from consistencia_assets.feeds.copy.notices import notice_inserts
from consistencia_assets.feeds.copy.position import CheckState, Position, outdated
from consistencia_assets.feeds.keyed.merging import Merge
from consistencia_assets.feeds.results import Checked
from consistencia_assets.store.work import WorkArea
from consistencia_assets.tracking.runs.record import Notice
from consistencia_assets.warehouse.interface import Insert, Query, Schema, Write, WriteConflict


def checks_after(merge: Merge) -> dict[str, CheckState]:
    """The stored states, with the checks that this merge may bear on marked to be counted again."""
    layout, states = merge.layout, merge.layout.position.checks
    if not layout.is_up_to_date:
        return outdated(states, states)
    known = [one for one in layout.copy.checks if one.name in states and states[one.name]["holds_for"]]
    return outdated(states, [one.name for one in known if merge.changes and _may_change(one, states[one.name], merge)])


def check_copy(work: WorkArea, copy: Copy, position: Position, *, recounts: bool = False) -> dict[str, Checked]:
    """If a check's state has changed, the position is stored again with it."""
    systems, results, states, notices = work.systems, {}, {}, []
    for check in copy.checks:
        state = position.checks.get(check.name, CheckState(failing=0, holds_for=None))
        was_failing, error = bool(state["failing"]), None
        try:
            if recounts or state["holds_for"] != check.stamp(systems, is_failing=was_failing):
                failing = check.failing_rows(work)
                state = CheckState(failing=failing, holds_for=check.stamp(systems, is_failing=bool(failing)))
        except ConsistenciaError as fault:
            # The load stands, since the copy is true to its source.
            systems.announce(f"The check {check.name} of {copy.name} could not be run. {describe(fault)}")
            full_text = f"The command consistencia run {copy.name} --load-only shows the whole text."
            error = systems.settings.redact(with_pointer(describe(fault), full_text))
            state = CheckState(failing=state["failing"], holds_for=None)
        states[check.name], results[check.name] = state, Checked(failing=0 if error else state["failing"], error=error)
        if bool(state["failing"]) != was_failing:
            notices.append(_notice(copy, check, state["failing"]))
    if states != position.checks:
        store_position(work, copy, replace(position, checks=states), notices)
    return results


def store_position(work: WorkArea, copy: Copy, position: Position, notices: list[Notice]) -> None:
    """Changes no row. If another writer came first, the next load works the same out from that one's position."""
    guard, advance = position.advance(work, copy.target)
    statements: list[Query | Insert] = [advance, *notice_inserts(work, copy.name, notices)]
    with suppress(WriteConflict):
        work.systems.warehouse.write(Write(copy.target, Schema("", ()), None, guard, statements))


def _may_change(check: Check, state: CheckState, merge: Merge) -> bool:
    try:
        if check.failing_rows(merge.area, merge.written_rows):
            return True
        return bool(state["failing"] and merge.replaces and check.failing_rows(merge.area, merge.replaced_rows))
    except ConsistenciaError:
        # The condition may name a column that only the copy has. The count over the whole copy will tell.
        return True


def _notice(copy: Copy, check: Check, failing: int) -> Notice:
    if not failing:
        return Notice(headline=f"the check {check.name} passes again", type="success")
    return Notice(
        headline=f"{count_of(failing, 'row')} now failing the check {check.name}",
        details=("The copy has them as the source does.",),
        step=f"correct the source, or the check. A few of the keys: consistencia investigate --layer {copy.name}",
    )
