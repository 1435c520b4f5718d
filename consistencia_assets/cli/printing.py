"""Prints for people. Text from data is printed as plain text: it is never markup, and never moves the cursor."""

import json
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from rich import box, progress
from rich.console import Console
from rich.table import Table
from rich.text import Text

from consistencia_assets.cli.fitting import fitted_table, wrapped
from consistencia_assets.core.display import Block, Line, TitledTable
from consistencia_assets.core.foreign import in_full
from consistencia_assets.core.progress import Progress
from consistencia_assets.core.text import escape_controls
from consistencia_assets.core.times import show

_TABLE_ROWS = 15
_DRAWN_IN_ASCII = str.maketrans("─·▁▂▃▄▅▆▇█", "-.12345678")


def say(text: str = "", style: str = "") -> None:
    """Prints a line on standard output, in one of Rich's styles."""
    console = Console(soft_wrap=True)
    console.print(Text(_printable(escape_controls(text), console), style))


def note(text: str) -> None:
    """Prints a remark on standard error, so that it may accompany JSON on standard output."""
    Console(stderr=True, soft_wrap=True).print(Text(escape_controls(text), "yellow"))


def terminal_announcer(redact: Callable[[str], str]) -> Callable[[str], None]:
    """A function for `Systems.announce` that prints each message in full, with foreign text but without secrets."""
    return lambda text: note(redact(in_full(text)))


def complain(text: str) -> None:
    """Prints an error on standard error."""
    Console(stderr=True, soft_wrap=True).print(Text(f"Error: {escape_controls(text)}", "red"))


def print_json(value: object) -> None:
    """Prints the value as one line of JSON, with its times in UTC."""
    json.dump(value, sys.stdout, default=lambda moment: moment.astimezone(UTC).isoformat())
    print()


def print_quarantine(feed: str, files: Sequence[dict[str, Any]], timezone: str) -> None:
    """Prints the files that a mail feed has set aside, if there are any, and what to do about them."""
    print_fitted(quarantine_blocks(feed, files, timezone), timezone)


def quarantine_blocks(feed: str, files: Sequence[dict[str, Any]], timezone: str) -> Iterator[Block]:
    if files:
        # The terminal shows the full text in `error`, so `safe_error`, the version for alerts, would only repeat it.
        shown = [
            {
                "id": file["id"],
                "records": file["records"],
                "why, and from whom": f"{file['error']} (from {file['sender']}, {received})",
            }
            for file in files
            for received in [show(file["received_at"], timezone) if file["received_at"] else "undated"]
        ]
        yield TitledTable(f"In the quarantine of {feed}", shown, 50)
        yield f"Next: ask for corrected files, or: consistencia ack [ID]... --layer {feed} --reason TEXT"


def print_blocks(blocks: Iterable[Block], timezone: str) -> None:
    """Prints each line and each table, in order."""
    for block in blocks:
        match block:
            case str():
                say(block)
            case Line(text, style):
                say(text, style)
            case TitledTable(title, rows, most, more):
                print_table(title, rows, timezone, most or _TABLE_ROWS, more)


def print_table(
    title: str, rows: Sequence[dict[str, Any]], timezone: str, most: int = _TABLE_ROWS, more: int = 0
) -> None:
    """Prints the first `most` rows under the title, and the number of the others. With no rows it prints nothing.

    `more` is the number of further rows that `rows` does not have.
    """
    if not rows:
        return
    table = Table(box=box.SIMPLE_HEAD, pad_edge=False, show_edge=False)
    for name in rows[0]:
        table.add_column(name, justify="right" if _is_numeric(name, rows) else "left")
    for row in rows[:most]:
        table.add_row(*(Text(cell(value, timezone)) for value in row.values()))
    say()
    say(title, "bold")
    # The table is as wide as it needs to be, because an id or a count that was cut short would be a wrong one.
    Console(width=10_000).print(table)
    if left_out := len(rows[most:]) + more:
        say(f"and {left_out:,} more")


def print_fitted(blocks: Iterable[Block], timezone: str, *, to_stderr: bool = False) -> None:
    """Prints the blocks in no more columns than `fitting.WIDTH`."""
    console = Console(stderr=to_stderr, soft_wrap=True)
    for line in fitted_lines(blocks, timezone):
        console.print(Text(_printable(line.text, console), line.style))


def fitted_lines(blocks: Iterable[Block], timezone: str) -> Iterator[Line]:
    """The lines that `print_fitted` prints. A text that needs several has all but its first indented."""
    for block in blocks:
        match block:
            case str():
                yield from fitted_lines([Line(block)], timezone)
            case Line(text, style):
                yield from (Line(part, style) for part in wrapped(escape_controls(text), indent=2))
            case TitledTable(title, rows, most, more) if rows:
                shown = [[cell(value, timezone) for value in row.values()] for row in rows[: most or _TABLE_ROWS]]
                numeric = [at for at, name in enumerate(rows[0]) if _is_numeric(name, rows)]
                yield from fitted_lines(["", Line(title, "bold")], timezone)
                yield from map(Line, fitted_table(list(map(escape_controls, rows[0])), shown, numeric))
                if left_out := len(rows) - len(shown) + more:
                    yield Line(f"and {left_out:,} more")


def _is_numeric(column: str, rows: Sequence[dict[str, Any]]) -> bool:
    return any(type(row[column]) in (int, float, Decimal) for row in rows)


def _printable(text: str, console: Console) -> str:
    """The text, with its rules and bars in ASCII if the terminal's encoding is not Unicode."""
    return text.translate(_DRAWN_IN_ASCII) if console.options.ascii_only else text


def cell(value: object, timezone: str) -> str:
    """A value as a table shows it."""
    match value:
        case None:
            return "-"
        case bool():
            return "yes" if value else "no"
        case int() | Decimal():
            return f"{value:,}"
        case float():
            # The number is truncated and not rounded, so that a percentage shows as 100 only when nothing is missing.
            return f"{int(value * 10_000) / 10_000:g}"
        case datetime():
            return show(value, timezone)
    return escape_controls(str(value))


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yields a Progress that draws the current task on standard error, if that is a terminal."""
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
