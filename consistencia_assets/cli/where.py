"""`consistencia where`. It does not load Dagster."""

from consistencia_assets.cli.exit_codes import exit_code
from consistencia_assets.cli.printing import print_json, print_table, say
from consistencia_assets.cli.watching import configured, watched_systems
from consistencia_assets.core.errors import Refused
from consistencia_assets.core.times import MEXICO_CITY
from consistencia_assets.invoices.where.trace import Trace, trace
from consistencia_assets.warehouse.interface import Row

_TIMES = ("issuedat", "updatedat", "load_dts")
_MOST_ROWS = 200


def where_command(typed: str, as_json: bool) -> int:
    settings, project = configured()
    if not project.invoice_layers:
        raise Refused("This looks for an invoice, and no invoice layer is in use. Try `consistencia investigate`.")
    with watched_systems(settings, project) as systems:
        found = trace(systems, typed)
    if as_json:
        answers = {
            name: {"state": one.state, "note": one.note, "records": one.records} for name, one in found.answers.items()
        }
        print_json({**answers, "gaps": found.gaps, "attempts": found.attempts})
    else:
        _print(found)
    states = {answer.state for answer in found.answers.values()}
    is_known = "found" in states or bool(found.gaps)
    return exit_code(missing=not is_known, in_doubt=not is_known and "no answer" in states)


def _print(found: Trace) -> None:
    records = [(name, record) for name, answer in found.answers.items() for record in answer.records]
    if uuids := sorted({record["uuid"] for _, record in records if record.get("uuid")}):
        say(f"Invoice {', '.join(uuids)}", "bold")
    for name, answer in found.answers.items():
        size = f", {len(answer.records)} record(s)" * bool(answer.records)
        say(f"{name:<8} {answer.state}{size}. {answer.note or ''}".rstrip(), "" if answer.records else "yellow")
    columns = list(dict.fromkeys(column for _, record in records for column in record["values"]))
    print_table("Side by side (times in Mexico City)", [_row(*one, columns) for one in records], _MOST_ROWS)
    if any(record["differs"] for _, record in records):
        say("* differs from Syntage or, where that has no record, from the log's latest row.")
    if found.gaps is None:
        say("Its gaps are not known: the warehouse did not answer.", "yellow")
    elif not found.gaps:
        say()
        say("It has never been a gap.")
    print_table("Gaps", _without_empty_columns(found.gaps or [], "gap_id", "uuid"), _MOST_ROWS)
    print_table("Sent to the pipeline", _without_empty_columns(found.attempts, "gap_id"), _MOST_ROWS)


def _row(system: str, record: Row, columns: list[str]) -> Row:
    def marked(column: str) -> str:
        if column not in record["values"]:
            return ""
        value = record["values"][column]
        return f"{'NULL' if value is None else value}{' *' * (column in record['differs'])}"

    times = {name: f"{at.astimezone(MEXICO_CITY):%F %T}" if (at := record.get(name)) else None for name in _TIMES}
    place = {"in": f"{system} {record.get('index', '')}".rstrip(), "rfc": record.get("rfc"), "id": record.get("id")}
    return {**place, **{column: marked(column) for column in columns}, **times}


def _without_empty_columns(rows: list[Row], *hidden: str) -> list[Row]:
    shown = [name for name in (rows or [{}])[0] if name not in hidden and any(row[name] is not None for row in rows)]
    return [{name: row[name] for name in shown} for row in rows]
