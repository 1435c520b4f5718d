"""Prints the report of an incident."""

from collections.abc import Mapping, Sequence
from datetime import datetime

from consistencia_assets.cli.printing import print_table, say
from consistencia_assets.invoices.incident import sentences
from consistencia_assets.invoices.incident.story import Story
from consistencia_assets.invoices.incident.tables import Table, largest_in_each_currency, tables_of
from consistencia_assets.invoices.incident.wording import Wording

_CLIENTS, _CLIENTS_IN_A_CURRENCY = 15, 5
_BARS = 92


def print_report(story: Story, words: Wording) -> None:
    tables = tables_of(story, words)
    say(f"{words.say('title')}. {sentences.period(story, words)}", "bold")
    say()
    say(sentences.what_happened(story, words))
    if story.counts["gaps"]:
        _print(tables["summary"], tables["summary"].rows, words)
    _print(tables["money"], tables["money"].rows, words)
    by_client = tables["money_by_client"]
    _print(by_client, largest_in_each_currency(by_client, _CLIENTS_IN_A_CURRENCY), words)
    _print(tables["by_layer"], tables["by_layer"].rows, words)
    _print(tables["by_client"], tables["by_client"].rows[:_CLIENTS], words)
    print_histogram(tables["by_hour"].title, {words.cell(hour): size for hour, size in story.by_hour.items()}, words)
    say()
    say(tables["coverage"].title, "bold")
    for layer, _, checked, command in tables["coverage"].rows:
        say(f"{layer}: {checked}")
        if command:
            say(f"  {words.say('to check the rest')} {command}")


def print_histogram(title: str, sizes: Mapping[str, int], words: Wording) -> None:
    most, (start, gaps) = max(sizes.values(), default=1), map(words.label, ("from", "gaps"))
    # In order of time, leaving out the smallest if there are too many.
    kept = sorted(sorted(sizes, key=lambda label: -sizes[label])[:_BARS])
    rows = [{start: label, gaps: sizes[label], "": "#" * -(-40 * sizes[label] // most)} for label in kept]
    print_table(title, rows, _BARS)
    if len(sizes) > _BARS:
        say(words.say("smaller bars", count=len(sizes) - _BARS))


def _print(table: Table, rows: Sequence[Sequence[object]], words: Wording) -> None:
    """Some of the table's rows, or all."""
    shown = ([words.cell(value) if isinstance(value, datetime) else value for value in row] for row in rows)
    print_table(table.title, [dict(zip(table.headings, row, strict=True)) for row in shown], len(rows))
    if len(table.rows) > len(rows):
        say(words.say("more rows", count=len(table.rows) - len(rows)))
    if rows and table.note:
        say(table.note)
