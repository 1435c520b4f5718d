import pytest

from consistencia_assets_tests.state.office import Office


@pytest.fixture
def office(world):
    return Office(world)
