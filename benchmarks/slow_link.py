"""`diff` beside reladiff, and a feed's proof, when PostgreSQL is behind a link of 100 Mbit/s."""

import shutil

from benchmarks import diff_tables, feeds
from benchmarks.diff_tables import Case
from benchmarks.measuring import CONSISTENCIA, measure, show
from consistencia_assets_tests.support.postgres import Database
from consistencia_assets_tests.support.slow_link import slow_link

SCENARIOS = ("slow_equal", "slow_few", "slow_text_key", "slow_feed")


def main(folder, chosen, rows, repeats):
    cases = {
        "slow_equal": Case(f"{rows:,} equal rows, over the slow link", rows, None),
        "slow_few": Case(f"{rows:,} rows, 0.1% wrong, over the slow link", rows),
        "slow_text_key": Case(
            f"{rows // 5:,} rows by a text key, 0.1% wrong, over the slow link", rows // 5, key="text"
        ),
    }
    folder = folder / "slow_link"
    with diff_tables.postgres() as database, slow_link(database.port) as link:
        for name in filter(chosen.__contains__, SCENARIOS):
            folder.mkdir()
            if name in cases:
                diff_tables.run(cases[name], database, folder / "copy.duckdb", repeats, link)
            else:
                _feed(folder, database, link, rows, repeats)
            shutil.rmtree(folder)


def _feed(folder, database, link, rows, repeats):
    """The first load reads every row, so its bytes are those of a whole read."""
    diff_tables.build(Case("", rows, None), database, folder / "copy.duckdb")
    feeds.declare(folder, orders=feeds.table_feed("orders"))
    given = feeds.settings(folder / "home", SHOP_URL=Database(link.port).url())
    feeds.empty(given)
    run = [*CONSISTENCIA, "run", "orders"]
    show(f"a first load of {rows:,} rows over the slow link", measure([*run, "--load-only"], given, link=link))
    diff = [*CONSISTENCIA, "diff", "SHOP_URL:public.orders", "raw.orders"]
    turns = [(measure(run, given, link=link), measure(diff, given, link=link)) for _ in range(repeats)]
    feeds.require_equal(database, given, "orders")
    for title, runs in zip(("its proof", "`diff` of the same tables"), zip(*turns, strict=True), strict=True):
        show(title, *runs)
