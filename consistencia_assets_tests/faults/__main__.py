"""`make campaign`: many seeds, side by side. It exits 1 if any broke a promise."""

import argparse
import multiprocessing
import os
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack

from consistencia_assets_tests.faults.kinds import FAULTS
from consistencia_assets_tests.faults.seeds import live
from consistencia_assets_tests.support import opensearch, postgres
from consistencia_assets_tests.support.speed import speed_up_repeated_commands


def main():
    parser = argparse.ArgumentParser(prog="make campaign ARGS=", description=__doc__)
    parser.add_argument("--seeds", type=int, default=40, help="how many, from 0 on")
    parser.add_argument("--seed", type=int, action="append", help="only this one, as to replay it")
    parser.add_argument("--days", type=int, default=25, help="of each seed")
    parser.add_argument("--fault", action="append", default=[], choices=FAULTS, metavar="NAME", help="only this one")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    seeds, counts, failed, started = options.seed or range(options.seeds), Counter(), [], time.monotonic()
    with ExitStack() as stack:
        url = os.environ.get("TEST_OPENSEARCH_URL") or stack.enter_context(opensearch.start_opensearch())
        database = postgres.Database(stack.enter_context(postgres.start_postgres()))
        workers = ProcessPoolExecutor(options.workers, multiprocessing.get_context("spawn"), speed_up_repeated_commands)
        stack.callback(workers.shutdown, cancel_futures=True)
        lives = [workers.submit(live, seed, options.days, url.rstrip("/"), database, options.fault) for seed in seeds]
        for lived in (one.result() for one in as_completed(lives)):
            counts += lived.counts
            failed += [lived.seed] * bool(lived.failure)
            ending = f"FAILED\n{lived.failure}" if lived.failure else "every promise held"
            minutes = (time.monotonic() - started) / 60
            print(f"Seed {lived.seed}, {lived.counts['days', '']} days, at {minutes:.1f} min: {ending}", flush=True)
    _print(counts)
    only = "".join(f' --fault "{name}"' for name in options.fault)
    for seed in failed:
        print(f"Replay a failure: make campaign ARGS='--seed {seed} --days {options.days}{only}'")
    return int(bool(failed))


def _print(counts):
    kinds = dict.fromkeys(fault.kind for fault in FAULTS.values())
    # A fault that never came shows as 0.
    counts = dict.fromkeys(((fault.kind, fault.name) for fault in FAULTS.values()), 0) | counts
    for heading in (*kinds, "layers", "commands", "gaps closed", "alerts"):
        rows = {name: count for (of, name), count in sorted(counts.items()) if of == heading}
        print(f"\n{heading}: {sum(rows.values()):,} days" if heading in kinds else f"\n{heading}")
        print(*(f"{count:8,}  {name}" for name, count in rows.items()), sep="\n")
    print(f"\n{counts.get(('days', ''), 0):,} days on which every promise held.")


if __name__ == "__main__":
    sys.exit(main())
