"""The report's tables in one language. The terminal, the page and the workbook all show these."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

from consistencia_assets.invoices.incident import sentences
from consistencia_assets.invoices.incident.story import ENDINGS, Story
from consistencia_assets.invoices.incident.wording import Wording
from consistencia_assets.warehouse.interface import Row

_FAULTS = {"faltante": "missing", "diferente": "wrong value", "excedente": "surplus", "duplicado": "duplicated"}
_MONEY = ("currency", "invoices", "amount", "invoices left", "amount left")


@dataclass(frozen=True)
class Table:
    title: str
    headings: Sequence[str]
    # Numbers and times keep their types.
    rows: Sequence[Sequence[object]]
    note: str | None = None

    def is_numeric(self, column: int) -> bool:
        return not any(isinstance(row[column], str) for row in self.rows)


def tables_of(story: Story, words: Wording) -> Mapping[str, Table]:
    """By the English name of each one's sheet, in the order of the sheets."""

    def table(title: str, headings: Sequence[str], rows: Iterable[Sequence[object]], note: str | None = None) -> Table:
        return Table(words.label(title), list(map(words.label, headings)), list(rows), note)

    def money(row: Row) -> list[object]:
        currency = words.label("amount not known") if row["amount"] is None else row["currency"]
        return [currency or words.label("no currency"), *(row[name] for name in _MONEY[1:])]

    by_layer, by_client = ("gaps", *ENDINGS), ("gaps", "acknowledged", "still open")
    shared = story.money.between_clients
    return {
        "summary": table(
            "Summary",
            ("measure", "value"),
            [*((words.label(name), size) for name, size in story.counts.items()), *timeline(story, words)],
        ),
        "by_layer": table(
            "By layer",
            ("layer", "fault", *by_layer),
            ([row["layer"], words.label(_FAULTS[row["tipo"]]), *map(row.get, by_layer)] for row in story.by_layer),
        ),
        "money": table("Money", _MONEY, map(money, story.money.by_currency), words.say("money note")),
        "by_hour": table("Losses by hour of writing", ("hour", "gaps"), story.by_hour.items()),
        "backlog": table("Open gaps over time", ("time", "open"), story.backlog.items()),
        "by_client": table(
            "By client",
            ("RFC", *by_client),
            ([row["rfc"].upper(), *map(row.get, by_client)] for row in story.by_client),
        ),
        "money_by_client": table(
            "Money by client",
            ("RFC", *_MONEY),
            ([row["rfc"].upper(), *money(row)] for row in story.money.by_client),
            words.say("shared note", count=shared) if shared else None,
        ),
        "coverage": table(
            "What was checked",
            ("layer", "question", "what was checked", "command to check the rest"),
            (
                [
                    one.layer.name,
                    sentences.question(one.layer, words),
                    sentences.what_was_checked(one, words),
                    sentences.command_for_the_rest(one),
                ]
                for one in story.coverage
            ),
        ),
    }


def timeline(story: Story, words: Wording) -> list[tuple[str, object]]:
    moments = sorted(story.moments.items(), key=lambda fact: fact[1])
    durations = [(name, words.hours(span)) for name, span in story.durations.items()]
    return [(words.label(name), value) for name, value in (*moments, *durations)]


def largest_in_each_currency(money_by_client: Table, most: int) -> list[Sequence[object]]:
    """For where there is no room for every row. Amounts in different currencies cannot be ranked together."""
    kept: dict[object, list[Sequence[object]]] = {}
    for row in money_by_client.rows:
        kept.setdefault(row[1], []).append(row)
    return [row for rows in kept.values() for row in rows[:most]]
