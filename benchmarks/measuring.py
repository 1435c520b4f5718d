"""Times whole processes."""

import os
import statistics
import subprocess
import sys
import time
from dataclasses import dataclass
from pathlib import Path

CONSISTENCIA = [sys.executable, "-m", "consistencia_assets.cli"]


@dataclass
class Measured:
    seconds: float
    megabytes: float
    output: str


def script(name, *arguments):
    return [sys.executable, "-P", str(Path(__file__).with_name(f"{name}.py")), *map(str, arguments)]


def measure(command, settings, exits=0):
    """Only `settings` reach the process, so that no configured system does."""
    environment = {"PATH": os.environ["PATH"], "NO_GCE_CHECK": "true", **{k: str(v) for k, v in settings.items()}}
    # A child's peak memory starts at its parent's, so a small process stands between.
    wrapper = script("peak_memory", *command)
    started = time.perf_counter()
    ended = subprocess.run(wrapper, env=environment, cwd=Path(settings["CONSISTENCIA_HOME"]).parent, **_CAPTURED)
    seconds = time.perf_counter() - started
    assert ended.returncode == exits, ended
    output, _, kilobytes = ended.stdout.rstrip().rpartition("\n")
    return Measured(seconds, int(kilobytes) / 1024, output)


def show(name, *runs, remark=""):
    """Prints the median time with its range and the greatest memory. Returns the median."""
    times = [run.seconds for run in runs]
    spread = f" ({min(times):.1f} to {max(times):.1f}, n={len(runs)})" if len(runs) > 1 else ""
    median, peak = statistics.median(times), max(run.megabytes for run in runs)
    print(f"{name}: {median:.2f} s{spread}, {peak:,.0f} MB. {remark}", flush=True)
    return median


_CAPTURED = {"capture_output": True, "text": True}
