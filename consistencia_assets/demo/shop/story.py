"""The story of `consistencia demo shop`: a day on which copies drift and are repaired, run through the real jobs."""

from collections.abc import Iterator

import dagster as dg

from consistencia_assets.core.errors import ConsistenciaError, describe
from consistencia_assets.defs.assets.feed_assets import FeedRun
from consistencia_assets.defs.assets.run_config import LoadConfig, ProofConfig
from consistencia_assets.defs.automation.feed_cycle import PROOF_JOB
from consistencia_assets.defs.commands.launch import FeedRuns, Launcher
from consistencia_assets.defs.resources.session import Setup
from consistencia_assets.demo.shop.marketplace import Marketplace
from consistencia_assets.demo.shop.project import DECLARATION
from consistencia_assets.tracking.layers.declared_narrator import list_kinds


class Story:
    """Changes a Marketplace step by step, and runs its feeds' loads and proofs."""

    def __init__(self, setup: Setup, instance: dg.DagsterInstance) -> None:
        self._launcher, self._project = Launcher(instance, setup), setup.project
        self._shop = Marketplace(setup.settings.consistencia_home)

    def tell(self) -> Iterator[str]:
        """Runs the day, and yields the lines that tell it. A heading is a line that is not indented."""
        shop, launcher, feeds = self._shop, self._launcher, self._project.feeds
        yield "  Local files stand in for its PostgreSQL and its mailbox."
        yield f"  Its feeds are declared in {DECLARATION}"
        shop.take_orders(20_000, minutes_ago=60)
        sheet = shop.mail_waste(days_ago=2)
        yield "The first cycle of loads copies everything."
        yield from _lines(launcher.load_feeds(feeds, LoadConfig()))

        yield "Then the sources drift."
        new, late = shop.take_orders(300, minutes_ago=5), shop.take_orders(7, minutes_ago=90)
        shop.add_cuisine()
        yield _line("restaurants", "A new column.")
        yield _line("orders", f"{new} new. {late} more commit late, with an updated_at behind the cursor.")
        yield _line("", self._edit_orders(refunded=5, deleted=3))
        shop.mail_again(sheet)
        shop.mail_waste(days_ago=1, with_a_bad_row=True)
        yield _line("waste", 'The first spreadsheet is mailed again. A new one has "a lot" for kilos in one row.')

        yield "The next cycle takes what is new, as any loader would."
        yield from _lines(launcher.load_feeds(feeds, LoadConfig()))
        yield "A dry run of the proof compares every row, and shows what the cycle did not see."
        orders = [feed for feed in feeds if feed.name == "orders"]
        yield from _lines(launcher.prove_feeds(orders, ProofConfig(dry_run=True)))
        yield "The proof mends what differs, and compares again."
        yield from _lines(launcher.prove_feeds(feeds, ProofConfig()))

        yield "In the UI, first open Catalog, then the asset health."
        yield '  Its page has a red check for the row with "a lot", as has that of raw / waste. Both say what to do.'
        yield "Your turn: it has happened again."
        yield _line("orders", self._edit_orders(refunded=4, deleted=2))
        launcher.run_job("check_health")
        yield f"  No load can see this, so orders is green. Open Jobs, then {PROOF_JOB}, and click Materialize all."
        yield "  Then the asset consistencia / orders says what was mended."

    def _edit_orders(self, refunded: int, deleted: int) -> str:
        """Changes orders in two ways that no load can see, and returns the sentence that says so."""
        refunded, deleted = self._shop.refund_by_hand(refunded), self._shop.delete_orders(deleted)
        return f"{refunded} are refunded by hand, which leaves updated_at as it was. {deleted} are deleted."


def _lines(runs: FeedRuns) -> Iterator[str]:
    """Yields a line for each feed's load or proof. It raises if one of them failed."""
    for name, run in runs.items():
        if isinstance(run, ConsistenciaError):
            raise ConsistenciaError(f"{name}: {describe(run)}")
        yield _line(name, _result(run))


def _result(run: FeedRun) -> str:
    """What a feed's load or proof did, in a sentence or two."""
    if not run.outcome:
        return run.feed.narrator.describe_load(run.loaded)
    findings = run.outcome.findings
    counts = findings.counts
    found = list_kinds(counts.kinds)
    state = f"The copy has {found}." if found else f"All {counts.source_rows:,} rows are equal."
    return state if run.outcome.run.dry_run else f"{run.feed.narrator.describe_repair(findings)} {state}"


def _line(feed: str, text: str) -> str:
    return f"  {feed:<12} {text}"
