"""CI's share of the campaign."""

import pytest

from consistencia_assets_tests.faults.seeds import live

DAYS = 12


@pytest.mark.parametrize("seed", [0, *(pytest.param(seed, marks=pytest.mark.slow) for seed in (1, 2))])
def test_the_promises_hold_under_faults(seed, opensearch_url, postgres_server):
    lived = live(seed, DAYS, opensearch_url.rstrip("/"), postgres_server)
    assert lived.failure is None, lived.failure
    assert lived.counts["days", ""] == DAYS
