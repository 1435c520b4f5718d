"""Lives one seed in a world of its own, and says how it went."""

import tempfile
import traceback
from collections import Counter
from dataclasses import dataclass
from itertools import cycle, islice
from multiprocessing import forkserver
from pathlib import Path

from consistencia_assets_tests.faults.campaign import Campaign
from consistencia_assets_tests.faults.kinds import FAULTS
from consistencia_assets_tests.faults.world import FaultWorld


@dataclass
class Lived:
    seed: int
    # Of the days on which every promise held.
    counts: Counter
    # The days and their commands, and the error, if a promise broke.
    failure: str | None = None


def live(seed, days, opensearch_url, postgres, only=()):
    """`only` names the faults to take in turn, in place of all."""
    # Its imports then go on beside the first days.
    forkserver.ensure_running()
    with tempfile.TemporaryDirectory() as folder, FaultWorld(Path(folder), opensearch_url, postgres) as world:
        campaign = Campaign(world, seed)
        try:
            for fault in islice(map(FAULTS.get, cycle(only)) if only else campaign.faults(), days):
                campaign.live_a_day(fault)
        except Exception:
            return Lived(seed, campaign.counts, "\n".join([*campaign.diary, traceback.format_exc(-4)]))
        closed = Counter({("gaps closed", why): gaps for why, gaps in campaign.promises.closed.items()})
        return Lived(seed, campaign.counts + closed + Counter({("alerts", "of losses"): campaign.promises.alerts.told}))
