"""Whatever people do in Dagster, `status`, the views, the checks and the text of `health` agree afterwards."""

from random import Random

import pytest

from consistencia_assets_tests.state.actions import Actions
from consistencia_assets_tests.state.office import Office
from consistencia_assets_tests.state.screens import assert_that_they_agree


def act_at_random(world, seed, rounds, names=()):
    """Each round takes every action once, or each that is named, in an order of its own."""
    rng = Random(seed)
    world.given |= {"alert_min": rng.choice([2, 50]), "persistence_days": rng.choice([1, 2])}
    office = Office(world)
    actions, names, taken = Actions(office, rng), names or Actions.names(), []
    for _ in range(rounds):
        for name in rng.sample(names, len(names)):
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
    ("part", "names"),
    [
        ("state.pages.Pages.show_metadata", ["spoil_payments_and_run"]),
        ("state.pages.Pages.show_checks", ["spoil_payments_and_run"]),
        ("state.refresh._refresh_layer", ["spoil_payments_and_run", "acknowledge"]),
        ("state.refresh._refresh_quarantines", ["mail_a_bad_file_and_load", "acknowledge"]),
        ("jobs.repair_jobs._note_changed_gaps", ["lose_invoices_and_run", "repair"]),
        ("resources.session.cancel", ["make_a_mistake"]),
    ],
)
def test_the_actions_notice_when_a_part_of_the_product_does_nothing(world, monkeypatch, part, names):
    """`names` are the actions that need that part, so that the test need not wait for chance to take them."""
    monkeypatch.setattr(f"consistencia_assets.defs.{part}", lambda *_, **__: None)
    with pytest.raises(AssertionError):
        act_at_random(world, seed=0, rounds=4, names=names)
