"""Lays out the report of an incident for the terminal.

A `Story` has the facts of the incident, and a `Wording` the report's language and time zone. The table `coverage` says
how much of the period each layer checked.
"""

from collections.abc import Iterator, Sequence
from datetime import datetime

from consistencia_assets.core.display import Block, Line, TitledTable
from consistencia_assets.invoices.incident import histograms, sentences
from consistencia_assets.invoices.incident.story import Story
from consistencia_assets.invoices.incident.tables import Table, largest_in_each_currency, tables_of
from consistencia_assets.invoices.incident.wording import Wording

_MOST_CLIENTS = 15
_MOST_CLIENTS_IN_A_CURRENCY = 5


def as_sections(story: Story, words: Wording, *, in_detail: bool) -> Iterator[Block]:
    """The report from top to bottom. The tables by client show only the largest clients.

    `in_detail` gives each hour of the histogram a line of its own.
    """
    tables = tables_of(story, words)
    summary, money, by_layer = tables["summary"], tables["money"], tables["by_layer"]
    money_by_client, by_client = tables["money_by_client"], tables["by_client"]

    yield Line(f"{words.say('title')}. {sentences.period(story, words)}", "bold")
    yield Line()
    yield Line(sentences.what_happened(story, words))
    yield from histograms.by_hour(tables["by_hour"].title, story.by_hour, words, in_detail=in_detail)
    if story.counts["gaps"]:
        yield from _listing(summary, summary.rows, words)
    yield from _listing(money, money.rows, words)
    yield from _listing(money_by_client, largest_in_each_currency(money_by_client, _MOST_CLIENTS_IN_A_CURRENCY), words)
    yield from _listing(by_layer, by_layer.rows, words)
    yield from _listing(by_client, by_client.rows[:_MOST_CLIENTS], words)
    yield Line()
    yield Line(tables["coverage"].title, "bold")
    for layer, _question, what_was_checked, command in tables["coverage"].rows:
        yield Line(f"{layer}: {what_was_checked}")
        if command:
            yield Line(f"  {words.say('to check the rest')} {command}")


def _listing(table: Table, shown: Sequence[Sequence[object]], words: Wording) -> Iterator[Block]:
    """The `shown` rows of the table, then how many of its rows are left out, and then its note."""
    rows = []
    for row in shown:
        cells = [words.cell(value) if isinstance(value, datetime) else value for value in row]
        rows.append(dict(zip(table.headings, cells, strict=True)))
    yield TitledTable(table.title, rows, len(rows))
    if len(table.rows) > len(shown):
        yield Line(words.say("more rows", count=len(table.rows) - len(shown)))
    if shown and table.note:
        yield Line(table.note)
