import os

import pytest

from consistencia_assets_tests.faults.campaign import Campaign


@pytest.mark.parametrize("seed", range(int(os.environ.get("CAMPAIGN_SEEDS", 1))))
def test_the_promises_hold_under_every_fault(world, seed):
    campaign = Campaign(world, seed)
    campaign.run()
    assert campaign.pipeline.messages
    assert "resuelto" in {gap["estado"] for gap in world.gaps("faltantes_historial")}
