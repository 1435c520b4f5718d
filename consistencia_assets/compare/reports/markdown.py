"""The report in Markdown, which is short enough for a comment on a pull request."""

import re
from collections.abc import Iterator, Sequence

from consistencia_assets.compare.reports.result import Heading, Result, worst_first
from consistencia_assets.compare.tables.differences import describe_differences
from consistencia_assets.core.display import Line, TitledTable
from consistencia_assets.core.text import count_of, escape_controls

# GitHub takes a comment of up to 65,536 characters.
_MOST_CHARACTERS = 60_000
_MOST_ROWS, _MOST_TABLES, _LONGEST_CELL = 20, 50, 200
# The columns of a table that hold our own words or counts. Any other may hold data.
_OWN_COLUMNS = ("kind", "", "keys", "result")
_PLAIN_WORD = re.compile(r"\(?[^\W_]+(?:[_'/,-][^\W_]+)*\)?[.,:;]?")


def as_markdown(heading: Heading, results: Sequence[Result]) -> str:
    """The verdict first. Of two schemas, it has the details of as many tables as fit, and says how many do not."""
    how = "" if heading.is_of_schemas else f", {_prose(results[0].how)}"
    sides = f"{_code(heading.source)} against {_code(heading.target)}{how}."
    parts = [f"### {_prose(heading.verdict(results))}", sides, *map(_prose, heading.notes)]
    if not heading.is_of_schemas:
        return "\n\n".join([*parts, *_details(results[0])]) + "\n"
    # An equal table has details only if something of it was left out or had a tolerance, or has changed its type.
    notable = [one for one in worst_first(results) if not one.is_equal or _has_changed_columns(one)]
    listed = [{"table": one.name, "result": one.verdict} for one in notable]
    parts += _table(TitledTable("Tables", listed, _MOST_TABLES))
    detailed = [one for one in notable if one.counts]
    for shown, result in enumerate(detailed):
        section = [f"#### {_code(result.name)}, {_prose(result.how)}", *_details(result)]
        if sum(len(part) + 2 for part in (*parts, *section)) > _MOST_CHARACTERS:
            parts.append(f"The details of {count_of(len(detailed) - shown, 'more table')} do not fit here.")
            break
        parts += section
    return "\n\n".join(parts) + "\n"


def _has_changed_columns(result: Result) -> bool:
    coverage = result.counts and result.counts.coverage
    return bool(coverage and (coverage.is_partial or coverage.columns.type_changes))


def _details(result: Result) -> Iterator[str]:
    """Yields the paragraphs and tables that the terminal would show."""
    if not result.counts:
        return
    for block in describe_differences(
        result.counts, result.sample, causes=result.causes, show_values=result.show_values
    ):
        if isinstance(block, TitledTable):
            yield from _table(block)
        elif text := block.text if isinstance(block, Line) else block:
            yield _prose(text)


def _table(table: TitledTable) -> Iterator[str]:
    if not (rows := table.rows[: table.most or _MOST_ROWS]):
        return
    lines = [list(rows[0]), ["---:" if name == "keys" else "---" for name in rows[0]]]
    lines += [[_cell(name, value) for name, value in row.items()] for row in rows]
    yield f"**{table.title}**"
    yield "\n".join(f"| {' | '.join(cells)} |" for cells in lines)
    if more := len(table.rows) - len(rows):
        yield f"And {more:,} more."


def _cell(column: str, value: object) -> str:
    if value is None or isinstance(value, int):
        return "" if value is None else f"{value:,}"
    text = str(value) if len(str(value)) <= _LONGEST_CELL else f"{str(value)[:_LONGEST_CELL]}…"
    return _prose(text) if column in _OWN_COLUMNS else _code(text)


def _prose(sentence: str) -> str:
    """A sentence that may quote names or values. Each word that is not plainly one is set as code."""
    words = escape_controls(sentence.replace("`where`", "where")).split(" ")
    return " ".join(word if not word or _PLAIN_WORD.fullmatch(word) else _code(word) for word in words)


def _code(text: str) -> str:
    """The text as code, in which nothing is markup, a link or a mention."""
    text = escape_controls(text)
    if text and text == text.strip() and not re.search(r"[`|]", text):
        return f"`{text}`"
    # A backtick would end the code, and a bar the table's cell. As entities they are only characters.
    return f"<code>{''.join(one if one.isalnum() else f'&#{ord(one)};' for one in text)}</code>"
