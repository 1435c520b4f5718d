"""Follows an invoice from one system to the next, and marks the values that differ."""

from collections.abc import Collection
from dataclasses import dataclass, field, replace
from functools import partial

from consistencia_assets.compare.values import Rule, rule_for
from consistencia_assets.core.errors import BadRequest, SystemFault
from consistencia_assets.invoices.catalogue import LAYERS
from consistencia_assets.invoices.keys import invoice_spellings
from consistencia_assets.invoices.values.columns import wanted
from consistencia_assets.invoices.where import systems as ask
from consistencia_assets.invoices.where.records import Answer, asking
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import gaps_of
from consistencia_assets.warehouse.interface import Row

_LONGEST_KEY = 200


@dataclass(frozen=True)
class Trace:
    # syntage, log, index and model. Each record also has `differs`: its columns that are not as in the truth.
    answers: dict[str, Answer]
    # None if the ledgers could not be read.
    gaps: list[Row] | None = None
    attempts: list[Row] = field(default_factory=list)


def trace(systems: Systems, typed: str) -> Trace:
    if not (keys := invoice_spellings(typed)) or len(typed) > _LONGEST_KEY:
        raise BadRequest(f"Give an invoice's uuid or id, of up to {_LONGEST_KEY} characters.")
    log = asking(systems, ask.in_the_log, keys)
    ids, uuids = log.keys("id"), log.keys("uuid")
    gaps, attempts = _ledgers(systems, {*keys, *ids, *uuids})
    ids, uuids = (
        {*known, *(gap[name] for gap in gaps or () if gap[name])} for known, name in ((ids, "id"), (uuids, "uuid"))
    )

    syntage = asking(systems, ask.in_syntage, ids or keys)
    ids, uuids = ids | syntage.keys("id"), uuids | syntage.keys("uuid")
    # The index matches letter for letter.
    uuids |= log.keys("uuid_original")
    index = asking(systems, partial(ask.in_the_index, are_uuids=bool(uuids)), uuids or keys)
    if not ids and (ids := index.keys("id")):
        syntage = asking(systems, ask.in_syntage, ids)
    model = asking(systems, ask.in_the_model, ids or keys)
    if not (ids or model.records):
        # What was typed may be a uuid, by which neither can be asked.
        note = "It has no such id, and cannot be asked by uuid. No other system gave the invoice's id."
        syntage, model = (Answer("unknown", note=note) if one.state == "absent" else one for one in (syntage, model))
    answers = {"syntage": syntage, "log": log, "index": index, "model": model}
    return Trace({name: _marked(systems, answer, syntage, log) for name, answer in answers.items()}, gaps, attempts)


def _ledgers(systems: Systems, keys: Collection[str]) -> tuple[list[Row] | None, list[Row]]:
    try:
        if not (gaps := gaps_of(systems, LAYERS)).exist:
            return [], []
        work = gaps.on().given(closed_too=True, keys=sorted(keys))
        return work.rows("invoices/where/gaps.sql"), work.rows("invoices/where/attempts.sql")
    except SystemFault:
        return None, []


def _marked(systems: Systems, answer: Answer, syntage: Answer, log: Answer) -> Answer:
    """The truth of an id is Syntage's record or, without one, its latest row of the log."""
    truths = {record["id"]: (one, record) for one in (log, syntage) for record in one.records}
    id_of_rfc = {record["rfc"]: record["id"] for record in log.records}
    records = []
    for record in answer.records:
        differs = []
        own = truths.get(record["id"]) or truths.get(id_of_rfc.get(record.get("rfc")))
        if found := own or next(iter(truths.values()), None):
            side, truth = found
            for name, column in wanted(systems.settings).items():
                if name in truth["values"] and name in record["values"]:
                    rule = rule_for(side.columns.fields[column], answer.columns.fields[column])
                    differs += [name] * (not _same(rule, truth["values"][name], record["values"][name]))
        records.append({**record, "differs": differs})
    return replace(answer, records=records)


def _same(rule: Rule | None, expected: object, found: object) -> bool:
    if expected is None or found is None:
        return expected is found
    texts = [
        str(value).lower() if rule and rule.kind in ("boolean", "uuid") else str(value) for value in (expected, found)
    ]
    return texts[0] == texts[1] or bool(rule and rule.same(*texts))
