"""The tables of an incident's report, in one language. The terminal, the HTML page and the workbook all show these.

The report here is the document that `investigate` writes for people, and a `Story` has its figures.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from consistencia_assets.invoices.incident import sentences
from consistencia_assets.invoices.incident.story import ENDINGS, Story
from consistencia_assets.invoices.incident.wording import Wording
from consistencia_assets.warehouse.interface import Row

# For each kind of gap as the ledgers store it, its label in English.
_KIND_LABELS = {"faltante": "missing", "diferente": "wrong value", "excedente": "surplus", "duplicado": "duplicated"}
_MONEY_COLUMNS = ("currency", "invoices", "amount", "invoices left", "amount left")


@dataclass(frozen=True)
class Table:
    """A table whose title, headings and note are in the report's language."""

    title: str
    headings: Sequence[str]
    # Numbers and times keep their types, so that each layout can format them in its own way.
    rows: Sequence[Sequence[object]]
    # A sentence to show below the table.
    note: str | None = None

    def is_numeric(self, column: int) -> bool:
        """Whether the column at that position has no text, so that the page aligns it to the right."""
        return not any(isinstance(row[column], str) for row in self.rows)


def tables_of(story: Story, words: Wording) -> Mapping[str, Table]:
    """Every table of the report, by the English name of its sheet in the workbook and in the order of the sheets."""

    def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]], note: str | None = None) -> Table:
        """Translates the title and the headings, which are given in English."""
        return Table(words.label(title), list(map(words.label, headings)), list(rows), note)

    def money(row: Row) -> list[object]:
        """The cells of a row of `Money`. Where there is no currency, its cell says why."""
        currency = words.label("amount not known") if row["amount"] is None else row["currency"]
        return [currency or words.label("no currency"), *(row[name] for name in _MONEY_COLUMNS[1:])]

    # ENDINGS names what can have become of a gap, such as "repaired" or "still open".
    layer_counts, client_counts = ("gaps", *ENDINGS), ("gaps", "acknowledged", "still open")
    # The number of invoices that count under two clients, because both of their parties are clients.
    shared = story.money.between_clients
    return {
        "summary": table(
            "Summary",
            ("measure", "value"),
            [*((words.label(name), size) for name, size in story.counts.items()), *timeline(story, words)],
        ),
        "by_layer": table(
            "By layer",
            ("layer", "fault", *layer_counts),
            (
                [row["layer"], words.label(_KIND_LABELS[row["tipo"]]), *map(row.get, layer_counts)]
                for row in story.by_layer
            ),
        ),
        "money": table("Money", _MONEY_COLUMNS, map(money, story.money.by_currency), words.say("money note")),
        "by_hour": table("Losses by hour of writing", ("hour", "gaps"), story.by_hour.items()),
        "backlog": table("Open gaps over time", ("time", "open"), story.backlog.items()),
        "by_client": table(
            "By client",
            ("RFC", *client_counts),
            ([row["rfc"].upper(), *map(row.get, client_counts)] for row in story.by_client),
        ),
        "money_by_client": table(
            "Money by client",
            ("RFC", *_MONEY_COLUMNS),
            ([row["rfc"].upper(), *money(row)] for row in story.money.by_client),
            words.say("shared note", count=shared) if shared else None,
        ),
        "coverage": table(
            "What was checked",
            ("layer", "question", "what was checked", "command to check the rest"),
            (
                [
                    coverage.layer.name,
                    sentences.question_of(coverage.layer, story, words),
                    sentences.what_was_checked(coverage, words),
                    sentences.command_for_the_rest(coverage, words.timezone),
                ]
                for coverage in story.coverage
            ),
        ),
    }


def timeline(story: Story, words: Wording) -> list[tuple[str, object]]:
    """A label and a value for each of the incident's moments, in order of time, and then for each duration."""
    moments = sorted(story.moments.items(), key=lambda fact: fact[1])
    durations = [(name, words.hours(span)) for name, span in story.durations.items()]
    return [(words.label(name), value) for name, value in (*moments, *durations)]


def largest_in_each_currency(money_by_client: Table, most: int) -> list[Sequence[object]]:
    """The rows of the `most` largest clients in each currency, for a layout that has no room for every row.

    Each currency has a ranking of its own, because amounts in different currencies cannot be compared.
    """
    by_currency: dict[object, list[Sequence[object]]] = {}
    for row in money_by_client.rows:
        _rfc, currency, *_sums = row
        by_currency.setdefault(currency, []).append(row)
    return [row for rows in by_currency.values() for row in rows[:most]]
