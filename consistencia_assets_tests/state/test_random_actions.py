"""Whatever people do in Dagster, `status`, the views, the checks and the text of `health` agree afterwards."""

from random import Random

import pytest

from consistencia_assets.defs.state import refresh
from consistencia_assets.defs.state.pages import Pages
from consistencia_assets_tests.state.actions import Actions
from consistencia_assets_tests.state.office import Office
from consistencia_assets_tests.state.screens import assert_that_they_agree


def act_at_random(world, seed, rounds):
    """Each round takes every action once, in an order of its own."""
    rng = Random(seed)
    world.given |= {"alert_min": rng.choice([2, 50]), "persistence_days": rng.choice([1, 2])}
    office = Office(world)
    actions, taken = Actions(office, rng), []
    for _ in range(rounds):
        for name in rng.sample(Actions.names(), len(Actions.names())):
            taken.append(name)
            try:
                getattr(actions, name)()
                assert_that_they_agree(office)
            except AssertionError as error:
                error.add_note(f"After: {', '.join(taken)}")
                raise


def test_the_screens_agree_after_each_action(world):
    act_at_random(world, seed=0, rounds=1)


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(1, 7))
def test_they_do_so_through_longer_histories(world, seed):
    act_at_random(world, seed, rounds=3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("owner", "part"),
    [
        (Pages, "show_metadata"),
        (Pages, "show_checks"),
        (refresh, "_refresh_layer"),
        (refresh, "_refresh_quarantines"),
        ("consistencia_assets.defs.resources.session", "cancel"),
    ],
)
def test_the_random_actions_notice_when_a_part_of_the_product_does_nothing(world, monkeypatch, owner, part):
    monkeypatch.setattr(*([f"{owner}.{part}"] if isinstance(owner, str) else [owner, part]), lambda *_, **__: None)
    with pytest.raises(AssertionError):
        act_at_random(world, seed=1, rounds=3)
