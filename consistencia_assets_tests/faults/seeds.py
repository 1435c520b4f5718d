"""Lives one seed in a world of its own, and says how it went."""

import tempfile
import traceback
from collections import Counter
from dataclasses import dataclass
from itertools import cycle, islice
from multiprocessing import forkserver
from pathlib import Path

from consistencia_assets_tests.faults.campaign import Campaign
from consistencia_assets_tests.faults.kinds import FAULTS, LAYERS
from consistencia_assets_tests.faults.oracle import DAY
from consistencia_assets_tests.faults.world import FaultWorld


@dataclass(frozen=True)
class Plan:
    seed: int
    days: int
    # The names of the faults to take in turn, in place of all.
    faults: tuple = ()
    layers: tuple = LAYERS
    # Another checkout, whose product is to be run.
    against: Path | None = None


@dataclass
class Lived:
    # Of the days on which every promise held, by (heading, name).
    counts: Counter
    # The days and their commands, and the error, if a promise broke.
    failure: str | None = None


def live(plan, opensearch_url, postgres):
    if not plan.against:
        # Its imports then go on beside the first days.
        forkserver.ensure_running()
    retention = 90 * DAY if plan.seed % 3 else None
    with (
        tempfile.TemporaryDirectory() as folder,
        FaultWorld(Path(folder), opensearch_url, postgres, plan.layers, retention) as world,
    ):
        campaign = Campaign(world, plan.seed, plan.against)
        try:
            for fault in islice(map(FAULTS.get, cycle(plan.faults)) if plan.faults else campaign.faults(), plan.days):
                campaign.live_a_day(fault)
        except Exception:
            return Lived(campaign.counts, "\n".join([*campaign.diary, traceback.format_exc(-4)]))
        closed = Counter({("gaps closed", why): gaps for why, gaps in campaign.promises.closed.items()})
        return Lived(campaign.counts + closed + Counter({("alerts", "of losses"): campaign.promises.alerts.told}))
