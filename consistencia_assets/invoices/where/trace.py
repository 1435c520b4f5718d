"""Follows an invoice from one system to the next, and marks the values that differ."""

from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, replace
from functools import partial

from consistencia_assets.compare.values import Rule, rule_for
from consistencia_assets.core.errors import BadRequest, ConsistenciaError, SystemFault, full_text
from consistencia_assets.core.settings import Settings
from consistencia_assets.invoices.catalogue import LAYERS
from consistencia_assets.invoices.keys import typed_key_variants
from consistencia_assets.invoices.values.columns import SideColumns, wanted
from consistencia_assets.invoices.where.answer import Answer
from consistencia_assets.invoices.where.in_index import find_in_index
from consistencia_assets.invoices.where.in_syntage import find_in_syntage
from consistencia_assets.invoices.where.in_warehouse import find_in_log, find_in_model
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import gaps_of
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import sql_file

_LONGEST_KEY = 200


@dataclass(frozen=True)
class Trace:
    """All that is known of one invoice."""

    # The answers of syntage, log, index and model. Each of their records also has `differs`: the names of its values
    # that are not those of the reference record.
    answers: dict[str, Answer]
    # Its gaps, open and closed. None means that the ledgers could not be read.
    gaps: list[Row] | None
    # The messages that repairs have sent for it.
    attempts: list[Row]


@dataclass(frozen=True)
class _Reference:
    """The record that others are compared with, and the types that its system gives the values."""

    record: Row
    columns: SideColumns


def trace(systems: Systems, typed: str) -> Trace:
    """Asks every system for the invoice whose uuid or id was typed. A system that fails does not stop the others.

    Which of the two was typed is not known, so each system is asked for the ids or uuids that the earlier ones gave,
    and for what was typed only if they gave none.
    """
    typed_keys = typed_key_variants(typed)
    if not typed_keys or len(typed) > _LONGEST_KEY:
        raise BadRequest(f"Give an invoice's uuid or id, of up to {_LONGEST_KEY} characters.")
    log = _ask(systems, find_in_log, typed_keys)
    ids, uuids = log.distinct("id"), log.distinct("uuid")

    gaps, attempts = _gaps_and_attempts(systems, {*typed_keys, *ids, *uuids})
    ids |= {gap["id"] for gap in gaps or () if gap["id"]}
    uuids |= {gap["uuid"] for gap in gaps or () if gap["uuid"]}

    syntage = _ask(systems, find_in_syntage, ids or typed_keys)
    ids |= syntage.distinct("id")
    # The index matches letter for letter, so it is also asked for the uuid exactly as the log has it.
    uuids |= syntage.distinct("uuid") | log.distinct("uuid_original")

    index = _ask(systems, partial(find_in_index, are_uuids=bool(uuids)), uuids or typed_keys)
    # Only the index knew the invoice's id, so Syntage can now be asked for it.
    if not ids and index.distinct("id"):
        ids = index.distinct("id")
        syntage = _ask(systems, find_in_syntage, ids)

    model = _ask(systems, find_in_model, ids or typed_keys)
    if not (ids or model.records):
        syntage, model = _doubt_absence(syntage), _doubt_absence(model)

    answers = {"syntage": syntage, "log": log, "index": index, "model": model}
    marked = {name: _mark_differences(systems.settings, answer, syntage, log) for name, answer in answers.items()}
    return Trace(marked, gaps, attempts)


def _ask(systems: Systems, find: Callable[[Systems, Collection[str]], Answer], keys: Collection[str]) -> Answer:
    """Calls `find`, and turns its failure into the answer "no answer"."""
    try:
        return find(systems, keys)
    except ConsistenciaError as error:
        return Answer("no answer", note=systems.settings.redact(full_text(error)))


def _doubt_absence(answer: Answer) -> Answer:
    """Turns "absent" into "unknown", for a system that knows only ids and was asked for what may be a uuid."""
    if answer.state != "absent":
        return answer
    note = "It has no such id, and cannot be asked by uuid. No other system gave the invoice's id."
    return Answer("unknown", note=note)


def _gaps_and_attempts(systems: Systems, keys: Collection[str]) -> tuple[list[Row] | None, list[Row]]:
    """The gaps and the attempts whose uuid or id is one of the keys. The gaps are None if the warehouse fails."""
    try:
        gaps = gaps_of(systems, LAYERS)
        if not gaps.exist:
            return [], []
        own_gaps = sql_file("invoices/where/gaps.sql", states=gaps.own_states(closed_too=True), keys=sorted(keys))
        own_attempts = sql_file("invoices/where/attempts.sql", attempts=gaps.ledgers.attempts, keys=sorted(keys))
        return systems.warehouse.rows(own_gaps), systems.warehouse.rows(own_attempts)
    except SystemFault:
        return None, []


def _mark_differences(settings: Settings, answer: Answer, syntage: Answer, log: Answer) -> Answer:
    """The answer, in which each record has `differs`: the names of its values that are not those of the reference.

    The reference for an id is Syntage's record or, without one, the id's latest row of the log.
    """
    # A later entry replaces an earlier one, and the log's records come oldest first.
    references = {
        record["id"]: _Reference(record, system.columns) for system in (log, syntage) for record in system.records
    }
    id_by_rfc = {record["rfc"]: record["id"] for record in log.records}
    records = []
    for record in answer.records:
        reference = _reference_for(record, references, id_by_rfc)
        differs = _differing_values(settings, reference, record, answer.columns) if reference else []
        records.append({**record, "differs": differs})
    return replace(answer, records=records)


def _reference_for(
    record: Row, references: Mapping[str | None, _Reference], id_by_rfc: Mapping[str | None, str]
) -> _Reference | None:
    """The reference of the record's id, or else that of its RFC's id, or else any, since all are of one invoice."""
    own = references.get(record["id"]) or references.get(id_by_rfc.get(record.get("rfc")))
    return own or next(iter(references.values()), None)


def _differing_values(settings: Settings, reference: _Reference, record: Row, columns: SideColumns) -> list[str]:
    """The names of the values that both records have, and that are not equal. `columns` has the record's types."""
    expected, found, names = reference.record["values"], record["values"], []
    for name, column in wanted(settings).items():
        if name in expected and name in found:
            rule = rule_for(reference.columns.fields[column], columns.fields[column])
            if not _are_equal(rule, expected[name], found[name]):
                names.append(name)
    return names


def _are_equal(rule: Rule | None, expected: object, found: object) -> bool:
    """Whether two values are equal as text, or by the rule that a run uses for their types, if there is one."""
    if expected is None or found is None:
        return expected is found
    expected_text, found_text = str(expected), str(found)
    if rule and rule.kind in ("boolean", "uuid"):
        expected_text, found_text = expected_text.lower(), found_text.lower()
    return expected_text == found_text or bool(rule and rule.same(expected_text, found_text))
