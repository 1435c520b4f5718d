"""Prints for people. Text from data stays text: it is never markup, and never moves the cursor."""

import json
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from consistencia_assets.core.foreign import in_full
from consistencia_assets.core.progress import Progress
from consistencia_assets.core.text import escape_controls
from consistencia_assets.core.times import show


def say(text: str = "", style: str = "") -> None:
    Console(soft_wrap=True).print(Text(escape_controls(text), style))


def note(text: str) -> None:
    """On standard error, so that it may accompany JSON."""
    Console(stderr=True, soft_wrap=True).print(Text(escape_controls(text), "yellow"))


def announcing(redact: Callable[[str], str]) -> Callable[[str], None]:
    """For `Systems.announce`. The terminal gets foreign text too, less secrets."""
    return lambda text: note(redact(in_full(text)))


def complain(text: str) -> None:
    Console(stderr=True, soft_wrap=True).print(Text(f"Error: {escape_controls(text)}", "red"))


def print_json(value: object) -> None:
    json.dump(value, sys.stdout, default=lambda moment: moment.astimezone(UTC).isoformat())
    print()


def print_quarantine(feed: str, files: Sequence[dict[str, Any]]) -> None:
    if files:
        shown = [{name: value for name, value in file.items() if name != "safe_error"} for file in files]
        print_table(f"In the quarantine of {feed}", shown, 50)
        say(f"Next: ask for corrected files, or: consistencia ack [ID]... --layer {feed} --reason TEXT")


def print_table(title: str, rows: Sequence[dict[str, Any]], most: int = 15) -> None:
    if not rows:
        return
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in rows[0]:
        numeric = any(type(row[name]) in (int, float, Decimal) for row in rows)
        table.add_column(name, justify="right" if numeric else "left")
    for row in rows[:most]:
        table.add_row(*(Text(cell(value)) for value in row.values()))
    say()
    say(title, "bold")
    # As wide as it needs: a cut id or count would be a wrong one.
    Console(width=10_000).print(table)
    if len(rows) > most:
        say(f"and {len(rows) - most:,} more")


def cell(value: object) -> str:
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int() | Decimal():
            return f"{value:,}"
        case float():
            # Cut, not rounded: 100 only when nothing is missing.
            return f"{int(value * 10_000) / 10_000:g}"
        case datetime():
            return show(value)
    return escape_controls(str(value))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Shown only on a terminal."""
    console = Console(stderr=True)
    columns = (
        progress.SpinnerColumn(),
        progress.TextColumn("{task.description}"),
        progress.BarColumn(),
        progress.TextColumn("{task.fields[count]}"),
        progress.TimeElapsedColumn(),
    )
    options = {"transient": True, "redirect_stdout": False, "refresh_per_second": 4}
    with progress.Progress(*columns, console=console, disable=not console.is_terminal, **options) as bar:  # type: ignore[arg-type]

        def update(task: str, done: int, total: int | None) -> None:
            if not bar.tasks or bar.tasks[0].description != task:
                for earlier in bar.task_ids:
                    bar.remove_task(earlier)
                bar.add_task(task, total=total, count="")
            count = f"{done:,} of {total:,}" if total else f"{done:,}" if done else ""
            bar.update(bar.task_ids[0], completed=done, total=total, count=count)

        yield update
