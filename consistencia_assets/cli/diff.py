"""The command `diff`, which compares two tables or schemas. It needs no set-up, stores nothing and loads no Dagster."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from consistencia_assets.cli.exit_codes import exit_code
from consistencia_assets.cli.printing import complain, note, print_blocks, print_json, progress_bar, say
from consistencia_assets.compare.reports.result import Heading, Result, worst_first
from consistencia_assets.compare.tables.differences import describe_differences
from consistencia_assets.core.display import Block, Line, TitledTable
from consistencia_assets.diffing.request import Request
from consistencia_assets.diffing.session import open_diff


def diff_command(source: str, target: str, request: Request, as_json: bool, out: Path | None) -> int:
    """Compares the two sides as they were typed, prints the result, writes `out`, and returns the exit code."""
    with progress_bar() as progress, open_diff(source, target, request, out, progress, note) as diff:
        diff.run()
    heading, results = diff.heading, diff.results
    differs, is_in_doubt = any(result.differs for result in results), any(result.error for result in results)
    if as_json:
        print_json(heading.row(results))
    else:
        blocks = _describe_schemas(heading, results) if heading.is_of_schemas else _describe_tables(heading, results[0])
        print_blocks(blocks, diff.systems.settings.timezone)
        say()
        say(heading.verdict(results), f"bold {'red' if differs or is_in_doubt else 'green'}")
        if out:
            say(f"Wrote {'the statements' if out.suffix.lower() == '.sql' else 'the findings'} to {out}.")
        elif differs:
            say("--out FILE.csv writes every finding.")
    for result in results:
        if result.error:
            complain(f"{result.name}: {result.error}")
    return exit_code(missing=differs, in_doubt=is_in_doubt)


def _describe_tables(heading: Heading, result: Result) -> Iterator[Block]:
    yield Line(f"{heading.source} against {heading.target}, {result.how}", "bold")
    if result.counts:
        yield from describe_differences(result.counts, result.sample, causes=result.causes)


def _describe_schemas(heading: Heading, results: Sequence[Result]) -> Iterator[Block]:
    """A line for each table, and then each cause and each thing that was left out, under its table's name."""
    yield Line(f"{heading.source} against {heading.target}", "bold")
    # What needs attention comes last, where a long list leaves it on the screen.
    ordered = [*(one for one in results if one.is_equal), *(one for one in worst_first(results) if not one.is_equal)]
    rows = [
        {
            "table": one.name,
            "rows": one.counts.source_rows if one.counts else None,
            "key": ", ".join(one.key) or ("(whole rows)" if one.counts else None),
            "result": _in_short(one),
        }
        for one in ordered
    ]
    yield TitledTable("Tables", rows, len(rows))
    remarks = [
        f"{one.name}: {sentence}"
        for one in ordered
        if one.counts and one.counts.coverage
        for sentence in (*one.counts.coverage.sentences(), *one.causes)
    ]
    if remarks or heading.notes:
        yield from ("", *heading.notes, *remarks)


def _in_short(result: Result) -> str:
    if not result.counts:
        return f"only in the {result.only_in}" if result.only_in else "could not be compared"
    kinds = [f"{keys:,} {kind.replace('no_key', 'with no key')}" for kind, keys in result.counts.kinds.items() if keys]
    columns = list(result.counts.by_column)
    more = ", …" if len(columns) > 3 else ""
    return (", ".join(kinds) or "equal") + (f" ({', '.join(columns[:3])}{more})" if columns else "")
