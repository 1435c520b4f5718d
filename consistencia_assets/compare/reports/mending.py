"""The statements that would make a target equal to its source. They are written to a file, and we never run them."""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from decimal import Decimal
from tempfile import TemporaryFile
from typing import IO

from consistencia_assets.compare.reports.result import Compared, Heading
from consistencia_assets.compare.tables.sides import TableFindings, TableSides
from consistencia_assets.compare.values import Rule, instant
from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.text import count_of, escape_controls
from consistencia_assets.systems.context import Systems
from consistencia_assets.systems.side import Field, Side, StatementWriter, Values
from consistencia_assets.systems.sql.statements import NUMBER
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import Fragment, sql_file


def require_mendable(systems: Systems, source: Side, target: Side, *, target_is_a_log: bool = False) -> StatementWriter:
    """What writes the target's statements. It raises if no statements could be trusted to mend that target."""
    if source.where or target.where:
        raise BadRequest(
            "A .sql file cannot be written with a `where`: a row that it leaves out on one side would be deleted, or"
            " inserted twice."
        )
    if target_is_a_log:
        raise BadRequest("A .sql file cannot mend a target with `latest_by`, since it would rewrite its history.")
    return target.statements(systems)


def mending_lines(heading: Heading, tables: Iterable[Compared]) -> Iterator[str]:
    """Yields the lines of the file: one transaction, with a comment for whatever it does not mend.

    The deletions of surplus rows come last. Otherwise one could cascade to a row that is about to get another parent.
    """
    # They wait on disk, since there may be millions.
    with TemporaryFile("w+", encoding="utf-8", newline="\n") as deletions:
        yield from _lines(heading, tables, deletions)


def _lines(heading: Heading, tables: Iterable[Compared], deletions: IO[str]) -> Iterator[str]:
    yield _comment(
        f"These statements would make {heading.target} equal to {heading.source}, as they were when compared."
    )
    yield _comment("Read them before you run them, stop at the first error, and compare again afterwards.")
    yield _comment("A trigger, or a foreign key with ON DELETE CASCADE, may carry them on to other tables.")
    yield from map(_comment, heading.notes)
    has_begun = False
    for compared in tables:
        result = compared.result
        title = f"{result.name}: " if result.name else ""
        if result.is_equal:
            continue
        if not (compared.tables and result.key):
            cause = "It has no key by which to name a row." if compared.tables else result.verdict
            yield _comment(f"{title}NOT MENDED. {cause}")
            continue
        sides, found = compared.tables
        target = sides.target
        try:
            is_a_log = bool(target.roles.latest_by)
            statements = require_mendable(target.systems, sides.source.side, target.side, target_is_a_log=is_a_log)
        except BadRequest as error:
            if not heading.is_of_schemas:
                raise
            yield _comment(f"{title}NOT MENDED. {error}")
            continue
        if not has_begun:
            yield from (f"{statement};" for statement in statements.opening)
            has_begun = True
        yield ""
        yield _comment(f"{title}{result.verdict}")
        yield from _statements(statements, sides, found, deletions)
    if deletions.tell():
        deletions.seek(0)
        yield from ("", _comment("The surplus rows."))
        yield from (line.removesuffix("\n") for line in deletions)
    yield "\nCOMMIT;" if has_begun else _comment("There is no statement to run.")


def _statements(
    statements: StatementWriter, sides: TableSides, found: TableFindings, deletions: IO[str]
) -> Iterator[str]:
    """Yields one table's statements, apart from those that delete its surplus rows, which it writes to `deletions`."""
    work, plan = sides.work, sides.plan
    has_other_columns = bool(plan.columns.tallies["target"].set_aside)
    query = sql_file("compare/reports/actions.sql", findings=found.listing.findings, may_replace=not has_other_columns)
    actions = work.build("actions", query)
    keys = {f"w{n}": rule for n, rule in enumerate(plan.keys)}
    every_column = keys | dict(plan.compared_values.rules)

    def rows(wanted: Sequence[str], *, from_source: bool, from_target: bool) -> Iterator[Row]:
        query = sql_file(
            "compare/reports/rows_to_mend.sql",
            key=sides.key,
            actions=actions,
            wanted=wanted,
            source=found.suspect_rows["source"] if from_source else None,
            target=found.suspect_rows["target"] if from_target else None,
            source_values=[(Fragment(name), Fragment(_as_text(rule, name))) for name, rule in every_column.items()],
            target_key=[Fragment(name) for name in keys],
        )
        return work.read(work.build("rows_to_mend", query))

    def key_of(row: Row) -> list[tuple[Field, str | None]]:
        return [(rule.target, row[f"target_{name}"]) for name, rule in keys.items()]

    def values_of(row: Row, names: Iterable[str]) -> Values:
        return [_to_write(every_column[name], row[name]) for name in names]

    yield from _caveats(sides, found, sum(action == "none" for action in work.column(actions, "action")))
    if not actions.row_count:
        return
    for row in rows(["delete"], from_source=False, from_target=True):
        deletions.write(f"{statements.delete(key_of(row))}\n")
    for row in rows(["replace"], from_source=True, from_target=True):
        if not _misfit(row, values_of(row, every_column)):
            yield statements.delete(key_of(row))
    for row in rows(["insert", "replace"], from_source=True, from_target=False):
        values = values_of(row, every_column)
        yield _misfit(row, values) or statements.insert(values)
    for row in rows(["update"], from_source=True, from_target=True):
        differing = set(json.loads(row["differing"]))
        changed = values_of(
            row, (name for name, rule in plan.compared_values.rules.items() if rule.source.name in differing)
        )
        yield _misfit(row, changed) or statements.update(key_of(row), changed)


def _misfit(row: Row, values: Values) -> str | None:
    """A comment in place of the row's statement, if a database would round or cut one of the values without a word."""
    for column, text in values:
        if text is not None and not _fits(column, text):
            return _comment(
                f"NOT MENDED: {row['record_key']}. {column.name} ({column.type_name}) cannot hold its value as it is."
            )
    return None


def _fits(column: Field, text: str) -> bool:
    if column.is_untyped:
        # In a source's column of several types, 5 and '5' were read alike, and SQLite would keep whichever is written.
        return not (column.is_mixed and (NUMBER.fullmatch(text) or text.startswith("\\x")))
    if column.kind == "date":
        return not re.search(r"[ T][0:.]*[1-9]", text)
    if column.kind not in ("integer", "decimal") or not NUMBER.fullmatch(text):
        return True
    declared = re.search(r"\(\d+, ?(\d+)\)", column.type_name)
    scale = 0 if column.kind == "integer" else int(declared[1]) if declared else None
    decimals = len(f"{Decimal(text):f}".partition(".")[2].rstrip("0"))
    # A code such as 007 would become the number 7.
    return not re.match(r"-?0\d", text) and (scale is None or decimals <= scale)


def _caveats(sides: TableSides, found: TableFindings, unmended_keys: int) -> Iterator[str]:
    if unmended_keys:
        yield _comment(
            f"NOT MENDED: {count_of(unmended_keys, 'duplicated key')}. Either the source has it more than once, or"
            " writing it anew would lose the columns that were not compared."
        )
    if keyless := found.counts.kinds["no_key"]:
        yield _comment(f"NOT MENDED: {count_of(keyless, 'row')} with no key.")
    if found.counts.kinds["missing"] and (left_out := sides.plan.columns.left_out):
        yield _comment(
            f"A row that is inserted gets no value for the columns that were not compared: {', '.join(left_out)}."
        )


def _as_text(rule: Rule, column: str) -> str:
    """SQL for the source's value as text. A time is given in UTC, since a column with no zone would drop an offset."""
    text = f"CAST({column} AS STRING)"
    if (
        rule.target.kind == "timestamp"
        and rule.source.sql_type == "STRING"
        and min(rule.source.digits, rule.target.digits) <= 6
    ):
        return f"COALESCE(CAST({instant(rule.source, column)} AS STRING), {text})"
    return text


def _to_write(rule: Rule, text: str | None) -> tuple[Field, str | None]:
    """The target's column, and the source's value for it."""
    column = rule.target
    # SQLite's columns have only the types of their values. One with none, or with several, passes for text.
    if column.is_untyped:
        kind = rule.source.kind if column.kind == "text" else column.kind
        column = replace(column, kind=kind, is_mixed=rule.source.is_mixed)
    # An empty cell of a file is NULL in any column but one of text.
    return column, None if text == "" and rule.source.is_cell and column.kind != "text" else text


def _comment(text: str) -> str:
    """A comment of one line, which no name or value in it can end."""
    return f"-- {escape_controls(text)}"
