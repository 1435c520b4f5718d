"""Times whole processes."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

CHECKOUT = Path(__file__).parents[1]
CONSISTENCIA = [sys.executable, "-m", "consistencia_assets.cli"]


@dataclass
class Measured:
    seconds: float
    megabytes: float
    output: str
    # What crossed the slow link, if there was one.
    bytes_moved: int = 0


def script(name, *arguments):
    return [sys.executable, "-P", str(Path(__file__).with_name(f"{name}.py")), *map(str, arguments)]


def measure(command, settings, exits=0, link=None):
    """Only `settings` reach the process, so that no configured system does."""
    given = {"PATH": os.environ["PATH"], "PYTHONPATH": CHECKOUT, **_OFFLINE, **settings}
    environment = {name: str(value) for name, value in given.items()}
    # A child's peak memory starts at its parent's, so a small process stands between.
    wrapper = script("peak_memory", *command)
    moved_before = link.bytes_moved if link else 0
    started = time.perf_counter()
    ended = subprocess.run(wrapper, env=environment, cwd=Path(settings["CONSISTENCIA_HOME"]).parent, **_CAPTURED)
    seconds = time.perf_counter() - started
    assert ended.returncode == exits, ended
    output, _, kilobytes = ended.stdout.rstrip().rpartition("\n")
    return Measured(seconds, int(kilobytes) / 1024, output, link.bytes_moved - moved_before if link else 0)


def show(name, *runs, remark=""):
    print(f"{name}: {_time(runs)}, {_memory(runs)}. {remark}", flush=True)


def show_table(title, rows):
    """As Markdown. `rows` has the runs and the answer of each name, and the first is the one that is compared."""
    ours = _median(next(iter(rows.values()))[0])
    print(f"\n| {title} | time | memory | `consistencia` takes | answer |\n|---|---|---|---|---|")
    for name, (runs, answer) in rows.items():
        print(f"| {name} | {_time(runs)} | {_memory(runs)} | {ours / _median(runs):.2f} times that | {answer} |")
    print(flush=True)


def _median(runs):
    return statistics.median(run.seconds for run in runs)


def _time(runs):
    times = [run.seconds for run in runs]
    spread = f" ({min(times):.1f} to {max(times):.1f})" if len(runs) > 1 else ""
    return f"{_median(runs):.2f} s{spread}"


def _memory(runs):
    moved = max(run.bytes_moved for run in runs)
    return f"{max(run.megabytes for run in runs):,.0f} MB" + (
        f", and {moved / 1e6:,.2f} MB over the link" if moved else ""
    )


_OFFLINE = {"NO_GCE_CHECK": "true", "DAGSTER_DISABLE_TELEMETRY": "1", "SYNTAGE_URL": "http://127.0.0.1:9"}
_CAPTURED = {"capture_output": True, "text": True}
