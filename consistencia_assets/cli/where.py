"""The command `where`, which shows what each system has of one invoice. It does not load Dagster."""

from collections.abc import Sequence

from consistencia_assets.cli.exit_codes import exit_code
from consistencia_assets.cli.printing import print_json, print_table, say
from consistencia_assets.cli.watching import load_configuration, watched_systems
from consistencia_assets.core.english import in_english
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.text import count_of
from consistencia_assets.core.times import local_time, zone_label
from consistencia_assets.invoices.where.trace import Trace, trace
from consistencia_assets.warehouse.interface import Row

_TIME_COLUMNS = ("issuedat", "updatedat", "load_dts")
_MOST_ROWS = 200


def where_command(typed: str, as_json: bool) -> int:
    """Prints what each system has of the invoice whose uuid or id was typed, and returns the exit code.

    The code is 0 if a system or a gap knows the invoice. Otherwise it is 1, or 2 if some system did not answer.
    """
    settings, project = load_configuration()
    if not project.invoice_layers:
        raise Refused("This looks for an invoice, and no invoice layer is in use. Try `consistencia investigate`.")
    with watched_systems(settings, project) as systems:
        found = trace(systems, typed)
    if as_json:
        answers = {
            system: {"state": answer.state, "note": answer.note, "records": answer.records}
            for system, answer in found.answers.items()
        }
        print_json({**answers, "gaps": found.gaps, "attempts": found.attempts})
    else:
        _print_answers(found, settings.timezone)
        _print_history(found, settings.timezone)
    states = {answer.state for answer in found.answers.values()}
    is_known = "found" in states or bool(found.gaps)
    return exit_code(missing=not is_known, in_doubt=not is_known and "no answer" in states)


def _print_answers(found: Trace, timezone: str) -> None:
    """Prints a line for each system, and then the records of all the systems in one table."""
    records = [(system, record) for system, answer in found.answers.items() for record in answer.records]
    if uuids := sorted({record["uuid"] for _, record in records if record.get("uuid")}):
        say(f"Invoice {', '.join(uuids)}", "bold")
    for system, answer in found.answers.items():
        size = f", {count_of(len(answer.records), 'record')}" if answer.records else ""
        say(f"{system:<8} {answer.state}{size}. {answer.note or ''}".rstrip(), "" if answer.records else "yellow")
    value_names = list(dict.fromkeys(name for _, record in records for name in record["values"]))
    rows = [_table_row(system, record, value_names, timezone) for system, record in records]
    print_table(f"Side by side (times in {zone_label(timezone)})", rows, timezone, _MOST_ROWS)
    if any(record["differs"] for _, record in records):
        say("* differs from Syntage or, where that has no record, from the log's latest row.")


def _print_history(found: Trace, timezone: str) -> None:
    """Prints the invoice's gaps, and the messages that repairs have sent for it."""
    if found.gaps is None:
        say("Its gaps are not known: the warehouse did not answer.", "yellow")
    elif not found.gaps:
        say()
        say("It has never been a gap.")
    gaps = [in_english(gap, "rfc") for gap in _without_empty_columns(found.gaps or [], hidden=("gap_id", "uuid"))]
    print_table("Gaps", gaps, timezone, _MOST_ROWS)
    print_table(
        "Sent to the pipeline", _without_empty_columns(found.attempts, hidden=("gap_id",)), timezone, _MOST_ROWS
    )


def _table_row(system: str, record: Row, value_names: Sequence[str], timezone: str) -> Row:
    """One record as a row of the table: where it is, its values, and its times."""
    row = {"in": f"{system} {record.get('index', '')}".rstrip(), "rfc": record.get("rfc"), "id": record.get("id")}
    for name in value_names:
        row[name] = _value_cell(record, name)
    for name in _TIME_COLUMNS:
        moment = record.get(name)
        row[name] = f"{local_time(moment, timezone):%F %T}" if moment else None
    return row


def _value_cell(record: Row, name: str) -> str:
    """The value as text, with a star if it differs. The cell is empty if the record's system lacks that column."""
    if name not in record["values"]:
        return ""
    value = record["values"][name]
    text = "NULL" if value is None else str(value)
    return f"{text} *" if name in record["differs"] else text


def _without_empty_columns(rows: Sequence[Row], hidden: Sequence[str]) -> list[Row]:
    """The rows without the `hidden` columns, and without those that are NULL in every row."""
    if not rows:
        return []
    shown = [name for name in rows[0] if name not in hidden and any(row[name] is not None for row in rows)]
    return [{name: row[name] for name in shown} for row in rows]
