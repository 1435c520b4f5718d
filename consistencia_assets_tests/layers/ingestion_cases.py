"""Small inputs with their right results. Each has RFCs and uuids of its own, so all fit in one world."""

from dataclasses import dataclass, field

from consistencia_assets_tests.support.world import DAY, HOUR, MINUTE, NOW, SECOND, WINDOW_END, WINDOW_LOWER, row

PRESENT = {"bq_uuid": 1, "elk_count": 1, "presentes": 1}
LOST = {"bq_uuid": 1, "faltantes": 1}
LAST_WEEK = NOW - 7 * DAY


@dataclass
class Case:
    """In its rows, U and V stand for uuids and A and B for RFCs. Counts that are not named are 0."""

    log: list
    index: list
    detail: dict
    # Documents in A's own index, which exists if this is not None.
    own_index: list | None = None
    diagnoses: dict = field(default_factory=dict)


CASES = {
    "repeated events are one invoice": Case(
        [row("U", "A", load_dts=LAST_WEEK + n * MINUTE) for n in range(3)], [row("U", "A")], {"a": PRESENT}
    ),
    "an invoice stored under the other party is not missing": Case(
        [row("U", "A"), row("U", "B")], [row("U", "A")], {"a": PRESENT, "b": {"bq_uuid": 1, "colision_otro_rfc": 1}}
    ),
    "an invoice lost between two clients counts under each": Case(
        [row("U", "A"), row("U", "B")], [], {"a": LOST, "b": LOST}
    ),
    "a surplus does not hide a loss": Case(
        [row("U", "A")], [row("V", "A")], {"a": {**LOST, "elk_count": 1, "excedente": 1}}
    ),
    "an rfc with no document at all is reported": Case(
        [row(f"U{n}", "A") for n in range(3)], [], {"a": {"bq_uuid": 3, "faltantes": 3}}
    ),
    "the latest row decides the window": Case(
        [row("U", "A", issuedat=WINDOW_END - MINUTE), row("U", "A", issuedat=WINDOW_END + HOUR, load_dts=NOW - HOUR)],
        [row("U", "A", issuedat=WINDOW_END - MINUTE)],
        {"a": {"elk_count": 1}},
    ),
    "a later row can move an invoice into the window": Case(
        [row("U", "A", issuedat=WINDOW_END + HOUR), row("U", "A", load_dts=NOW - HOUR)],
        [],
        {"a": LOST},
        diagnoses={"u": "gap"},
    ),
    "a document dated outside the window is present": Case(
        [row("U", "A", issuedat=WINDOW_END - MINUTE)],
        [row("U", "A", issuedat=WINDOW_END + HOUR)],
        {"a": {"bq_uuid": 1, "presentes": 1}},
    ),
    "a document is looked up as the log spells its id": Case(
        [row("Ux", "A"), row("ux", "A", load_dts=LAST_WEEK)],
        [row("Ux", "A", issuedat=None)],
        {"a": {"bq_uuid": 1, "presentes": 1}},
    ),
    "a change that is still settling is not out of date": Case(
        [row("U", "A"), row("U", "A", updatedat=NOW - MINUTE, load_dts=NOW - MINUTE)], [row("U", "A")], {"a": PRESENT}
    ),
    "a change that never arrived is out of date": Case(
        [row("U", "A"), row("U", "A", updatedat=LAST_WEEK, load_dts=LAST_WEEK)],
        [row("U", "A")],
        {"a": {**PRESENT, "desactualizados": 1}},
    ),
    "a fraction of a second is not out of date": Case(
        [row("U", "A", updatedat=LAST_WEEK + 0.999 * SECOND)], [row("U", "A", updatedat=LAST_WEEK)], {"a": PRESENT}
    ),
    "keys are trimmed and have no case": Case(
        [row("U", "A"), row(" u\t", "\N{NO-BREAK SPACE}a\r\n")], [row("u", "a")], {"a": PRESENT}
    ),
    "the window includes its start and excludes its end": Case(
        [row("U", "A", issuedat=WINDOW_LOWER), row("V", "A", issuedat=WINDOW_END)],
        [row("U", "A", issuedat=WINDOW_LOWER)],
        {"a": PRESENT},
    ),
    "age alone does not show pruning": Case([row("U", "A", issuedat=NOW - 90 * DAY - HOUR)], [], {"a": LOST}),
    "a document in two indices is a duplicate": Case(
        [row("U", "A")], [row("U", "A")], {"a": {**PRESENT, "elk_count": 2, "duplicados": 1}}, own_index=[row("U", "A")]
    ),
    "a document outside its own index is misplaced": Case(
        [row("U", "A")], [row("U", "A")], {"a": {**PRESENT, "indice_incorrecto": 1}}, own_index=[]
    ),
    "two parties collide only within one index": Case(
        [row("U", "A"), row("U", "B")],
        [],
        {"a": PRESENT, "b": LOST},
        own_index=[row("U", "A")],
    ),
    "the first row tells a load in progress from a gap": Case(
        [row("U", "A", load_dts=NOW - HOUR), row("V", "A", load_dts=LAST_WEEK), row("V", "A", load_dts=NOW - HOUR)],
        [],
        {"a": {"bq_uuid": 2, "faltantes": 2}},
        diagnoses={"u": "backfill_probable", "v": "gap"},
    ),
    "an rfc may have any letter": Case(
        [row("U", "Ñ&A010101AA1")], [row("U", "Ñ&A010101AA1")], {"ñ&a010101aa1": PRESENT}
    ),
    "text from data stays text": Case([row("U'); --", "A'`{log}@x")], [], {"a'`{log}@x": LOST}),
    "a row without a date still shows that its invoice exists": Case(
        [row("U", "A", issuedat=None)], [row("U", "A")], {"a": {"elk_count": 1}}
    ),
}
