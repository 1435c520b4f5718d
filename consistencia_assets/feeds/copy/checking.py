"""Runs a feed's checks, and records a notice when one starts or stops failing.

The position keeps each check's last count. A load marks a count as outdated only if the rows that it writes may change
it, so most loads need not read the copy. A proof always counts over the whole copy.

A check is a rule of the user's that every live row should meet, and its count is the number of rows that fail it. A
count is stored with `holds_for`, the check's `stamp` at that time: a text that changes when the rule does. An outdated
count has None there. A *notice* is a message that is alerted once.
"""

from dataclasses import replace

from consistencia_assets.core.errors import ConsistenciaError, describe
from consistencia_assets.core.foreign import with_pointer
from consistencia_assets.core.run import Run
from consistencia_assets.core.shown_keys import FEW_KEYS
from consistencia_assets.core.text import count_of
from consistencia_assets.feeds.copy.checks import Check
from consistencia_assets.feeds.copy.declaration import Copy
from consistencia_assets.feeds.copy.position import CheckState, Position
from consistencia_assets.feeds.copy.writing import store_position
from consistencia_assets.feeds.results import Checked
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.runs.record import Notice


def run_checks(
    systems: Systems, run: Run, copy: Copy, position: Position, *, recount_all: bool = False
) -> dict[str, Checked]:
    """The result of each check, by its name. If a check's state has changed, the position is stored again."""
    results, states, notices = {}, {}, []
    for check in copy.checks:
        # A check that was never counted is taken to have passed, so that its first failure is alerted.
        earlier = position.checks.get(check.name, CheckState(failing=0, holds_for=None))
        try:
            state = _current_state(systems, copy, position, check, earlier, must_recount=recount_all)
            results[check.name] = Checked(failing=state["failing"], error=None)
        except ConsistenciaError as error:
            # A check that cannot be run does not fail the load, because the copy is still true to its source.
            systems.announce(f"The check {check.name} of {copy.name} could not be run. {describe(error)}")
            pointer = f"The command consistencia run {copy.name} --load-only shows the whole text."
            # The last count is kept, so that the error sends no notice. It is marked as outdated, for the next load to
            # try again.
            state = CheckState(failing=earlier["failing"], holds_for=None)
            safe_error = systems.settings.redact(with_pointer(describe(error), pointer))
            results[check.name] = Checked(failing=0, error=safe_error)
        states[check.name] = state
        if bool(state["failing"]) != bool(earlier["failing"]):
            notices.append(_notice_of_change(copy, check, state["failing"]))
    if states != position.checks:
        store_position(systems, run, copy, replace(position, checks=states), notices)
    return results


def _current_state(
    systems: Systems, copy: Copy, position: Position, check: Check, earlier: CheckState, *, must_recount: bool
) -> CheckState:
    """The earlier state if its count still holds, and otherwise a new count over the whole copy."""
    if not must_recount and earlier["holds_for"] == check.stamp(systems, is_failing=bool(earlier["failing"])):
        return earlier
    failing = check.count_failing(systems)
    state = CheckState(failing=failing, holds_for=check.stamp(systems, is_failing=bool(failing)))
    if failing and (columns := copy.columns_that_name_a_row(position)):
        # These are stored with the count, so that later loads can show them without reading the copy.
        rows = check.some_failing_keys(systems, columns, FEW_KEYS)
        shown = [copy.shown_in_dagster(row, systems.settings.timezone) for row in rows]
        state["examples"], state["withholds_keys"] = [row for row in shown if row], None in shown
    return state


def _notice_of_change(copy: Copy, check: Check, failing: int) -> Notice:
    if not failing:
        return Notice(headline=f"the check {check.name} passes again", type="success")
    return Notice(
        headline=f"{count_of(failing, 'row')} now failing the check {check.name}",
        details=("The copy has them as the source does.",),
        step=f"correct the source, or the check. A few of the keys: consistencia investigate --layer {copy.name}",
    )
