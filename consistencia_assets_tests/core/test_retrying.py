from types import SimpleNamespace

import pytest

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.retrying import retry_transient
from consistencia_assets_tests.support.clock import PausedClock


@pytest.fixture
def system(world):
    """`call` always fails, and `calls` has the time at which each attempt began."""
    clock, calls = PausedClock(world), []

    @retry_transient
    def call(*, transient, seconds=0):
        calls.append(clock())
        clock.sleep(seconds)
        raise SystemFault("elk", f"Attempt {len(calls)} failed.", transient=transient)

    return SimpleNamespace(call=call, calls=calls)


def test_a_transient_failure_gets_six_attempts_in_about_ten_seconds_and_the_last_error_is_raised_alone(system):
    with pytest.raises(SystemFault, match="Attempt 6") as raised:
        system.call(transient=True)
    assert 9 < system.calls[-1] < 12
    assert raised.value.__context__ is None


def test_a_request_that_times_out_gets_two_attempts(system):
    with pytest.raises(SystemFault, match="Attempt 2"):
        system.call(transient=True, seconds=30)


def test_a_lasting_failure_is_not_retried(system):
    with pytest.raises(SystemFault, match="Attempt 1"):
        system.call(transient=False)
