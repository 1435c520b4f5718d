"""`make campaign`: many seeds, side by side. It exits 1 if any broke a promise."""

import argparse
import json
import multiprocessing
import os
import shlex
import signal
import sys
import time
from collections import Counter
from concurrent.futures import ProcessPoolExecutor, as_completed
from contextlib import ExitStack
from pathlib import Path

from consistencia_assets_tests.faults.kinds import FAULTS, LAYERS
from consistencia_assets_tests.faults.seeds import Plan, live
from consistencia_assets_tests.support import opensearch, postgres
from consistencia_assets_tests.support.speed import speed_up_repeated_commands

# The campaign's requests are too few to repay the optimising compiler.
_JAVA_OPTIONS = "-XX:TieredStopAtLevel=1"


def main():
    options, started = _parse_options(), time.monotonic()
    # Python would otherwise end at once, and leave the servers and the workers running.
    signal.signal(signal.SIGTERM, lambda number, frame: sys.exit(128 + number))
    plans, held = _plans(options), _read_progress(options.resume)
    counts = sum((held[_options_of(plan)] for plan in plans if _options_of(plan) in held), Counter())
    waiting, failed = [plan for plan in plans if _options_of(plan) not in held], []
    if len(waiting) < len(plans):
        print(f"{len(plans) - len(waiting)} of the {len(plans)} seeds have held already.", flush=True)
    for plan, lived in _live_side_by_side(waiting, options.workers) if waiting else ():
        counts += lived.counts
        if lived.failure:
            failed.append(plan)
        elif options.resume:
            _add_progress(options.resume, plan, lived.counts)
        what = f"{plan.faults[0]} in {plan.layers[0]}" if plan.against else f"{lived.counts['days', '']} days"
        ending = f"FAILED\n{lived.failure}" if lived.failure else "every promise held"
        print(f"Seed {plan.seed}, {what}, at {(time.monotonic() - started) / 60:.1f} min: {ending}", flush=True)
    if not options.against:
        _print(counts)
    for plan in failed:
        print(f"Replay a failure: make campaign ARGS={shlex.quote(_options_of(plan))}")
    return int(bool(failed))


def _parse_options():
    parser = argparse.ArgumentParser(prog="make campaign ARGS=", description=__doc__)
    parser.add_argument("--seed", type=int, help="the first seed; default: 0")
    parser.add_argument("--seeds", type=int, help="how many; default: 40, or 1 with --seed or --against")
    parser.add_argument("--days", type=int, default=25, help="of each seed")
    parser.add_argument("--fault", action="append", default=[], choices=FAULTS, metavar="NAME", help="only this one")
    parser.add_argument("--layer", action="append", default=[], choices=LAYERS, help="only this one")
    parser.add_argument("--resume", type=Path, metavar="FILE", help="note each seed that holds there, and skip those")
    parser.add_argument("--against", type=_checkout, metavar="PATH", help="try each fault on that checkout's product")
    parser.add_argument("--workers", type=int, default=2)
    options = parser.parse_args()
    for fault in map(FAULTS.get, options.fault):
        if options.layer and not set(fault.layers) & set(options.layer):
            parser.error(f"{fault.name} strikes only {', '.join(fault.layers)}")
        if options.against and not fault.is_from_outside:
            parser.error(f"{fault.name} reaches into the product, so it cannot strike another checkout")
    return options


def _checkout(text):
    """Checked, since Python would fall back on the installed product."""
    path = Path(text).expanduser().resolve()
    if not (path / "consistencia_assets" / "__init__.py").is_file():
        raise argparse.ArgumentTypeError(f"{path} is no checkout of consistencia")
    return path


def _plans(options):
    first, layers = options.seed or 0, tuple(layer for layer in LAYERS if layer in (options.layer or LAYERS))
    seeds = range(first, first + (options.seeds or (40 if options.seed is None and not options.against else 1)))
    if not options.against:
        return [Plan(seed, options.days, tuple(options.fault), layers) for seed in seeds]
    # A broken promise ends a world, so each fault gets one of its own in each layer.
    faults = [one for one in FAULTS.values() if one.is_from_outside and one.name in (options.fault or FAULTS)]
    pairs = [(fault.name, layer) for fault in faults for layer in fault.layers if layer in layers]
    return [Plan(seed, 1, (name,), (layer,), options.against) for seed in seeds for name, layer in pairs]


def _options_of(plan):
    """The options that live only this plan."""
    words = [f"--seed {plan.seed} --days {plan.days}", *(f'--fault "{name}"' for name in plan.faults)]
    words += [f"--layer {layer}" for layer in plan.layers if plan.layers != LAYERS]
    return " ".join([*words, f'--against "{plan.against}"'] if plan.against else words)


def _read_progress(path):
    """The counts of each plan that has held, by its options."""
    lines = map(json.loads, path.read_text().splitlines()) if path and path.exists() else ()
    return {line["options"]: Counter({(of, name): n for of, name, n in line["counts"]}) for line in lines}


def _add_progress(path, plan, counts):
    with path.open("a") as file:
        print(json.dumps({"options": _options_of(plan), "counts": [[*of, n] for of, n in counts.items()]}), file=file)


def _live_side_by_side(plans, workers):
    """Yields each plan with how it went, as it ends."""
    with ExitStack() as stack:
        url = os.environ.get("TEST_OPENSEARCH_URL")
        url = url or stack.enter_context(opensearch.start_opensearch(java_options=_JAVA_OPTIONS))
        database = postgres.Database(stack.enter_context(postgres.start_postgres()))
        pool = ProcessPoolExecutor(workers, multiprocessing.get_context("spawn"), speed_up_repeated_commands)
        stack.callback(pool.shutdown, cancel_futures=True)
        lives = {pool.submit(live, plan, url.rstrip("/"), database): plan for plan in plans}
        try:
            for one in as_completed(lives):
                yield lives[one], one.result()
        except BaseException:
            # In the middle of a command, a worker would take a gentler signal for the end of that command alone.
            for worker in multiprocessing.active_children():
                worker.kill()
            raise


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
