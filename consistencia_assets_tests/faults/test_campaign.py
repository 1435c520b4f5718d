"""CI's share of the campaign."""

import pytest

from consistencia_assets_tests.faults.seeds import Plan, live


@pytest.mark.parametrize(
    ("seed", "days"), [(0, 5), *(pytest.param(seed, 12, marks=pytest.mark.slow) for seed in (1, 2))]
)
def test_the_promises_hold_under_faults(seed, days, opensearch_url, postgres_server):
    lived = live(Plan(seed, days), opensearch_url.rstrip("/"), postgres_server)
    assert lived.failure is None, lived.failure
    assert lived.counts["days", ""] == days
