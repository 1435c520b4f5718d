import time
from collections import Counter
from types import SimpleNamespace

import pytest

from consistencia_assets.core.errors import InvalidFindings, Refused, SystemFault, remedy_for
from consistencia_assets.core.text import defuse_markup
from consistencia_assets.project.project import Project
from consistencia_assets.tracking.alerts import outages, rules
from consistencia_assets.tracking.alerts.memory import AlertMemory, Reminders
from consistencia_assets.tracking.alerts.messages import Message, message
from consistencia_assets.tracking.alerts.outages import Condition
from consistencia_assets.tracking.alerts.outbox import Outbox
from consistencia_assets.tracking.alerts.subjects import Subject
from consistencia_assets.tracking.runs.record import Cause, Details, RunRecord
from consistencia_assets_tests.support.world import DAY, NOW

LAYERS = {layer.name: layer for layer in Project().layers}


def gaps(layer="ingestion", new=None, day=0, remind_days=7, **counts):
    now, reminders = rules.LayerGaps(Counter(counts), new=new), Reminders(NOW + day * DAY, remind_days)
    return lambda memory: rules.gaps(LAYERS[layer], now, memory, 1000, reminders)


def outage(error=None, *, name="source", recovers=False, day=0, **condition):
    """A run that fails with that error, or with none, a look at the subject between runs."""
    subject, condition = Subject(name, LAYERS.get(name)), Condition(has_just_failed=bool(error), **condition)

    def event(memory):
        changes = [*outages.failure(subject, Cause(text=str(error), remedy=remedy_for(error)), memory)] if error else []
        changes += outages.recovery(subject, memory) if recovers else ()
        return outages.with_condition(subject, changes, condition, memory, Reminders(NOW + day * DAY, 7))

    return event


def sent(event):
    return message(list(event(AlertMemory())), {}, None)


def published(layer, **details):
    known = {"run_id": "", "run_at": NOW, "mode": "", "actual": True, "window_lower": None, "window_end": None}
    complete = not details.get("not_compared")
    record = RunRecord(layer=layer, resultado="completo", completo=complete, details=Details(**details), **known)
    return lambda memory: rules.findings(LAYERS[layer], record, memory, 1000)


def errors(*rfcs, estado="error"):
    rows = [{"rfc": rfc, "estado": estado, "error": "HTTP 500", "was_compared": False} for rfc in rfcs]
    return published("source", not_compared=rows)


def told(*events):
    """Each one's headline, with the state stored and read back between them."""
    memory, titles = AlertMemory(), []
    for event in events:
        titles.append(", ".join(change.headline for change in event(memory)) or None)
        memory = AlertMemory.model_validate_json(memory.model_dump_json())
    return titles


def test_a_few_new_gaps_alert_neither_when_they_open_nor_when_they_close():
    assert told(gaps(abiertos=3, sin_explicar=3), gaps()) == [None, None]


@pytest.mark.parametrize("rises", ["persistentes_alguna_vez", "ultima_caducidad"])
def test_a_gap_that_is_newly_persistent_or_no_longer_acknowledged_alerts_even_as_another_goes(rises):
    assert told(*(gaps(abiertos=1, persistentes=1, **{rises: count}) for count in (1, 1, 2))) == [
        "ingestion: 1 more persistent gap, 1 in all",
        None,
        "ingestion: 1 more persistent gap, 1 in all",
    ]


def test_a_mass_loss_is_over_only_when_its_gaps_are_closed():
    new = [{"rfc": "a", "run_id": "run", "is_alerted": False, "gaps": 2000}]
    mass = gaps(new=new, abiertos=2000, sin_explicar=2000, en_masa=2000)
    assert told(mass, gaps(abiertos=5, sin_explicar=5), gaps(abiertos=5)) == [
        "ingestion: 2,000 new gaps, 2,000 open",
        None,
        "ingestion: the gaps that were reported are closed",
    ]


@pytest.mark.parametrize(
    ("counts", "word"),
    [({"agotados": 2, "agotados_alguna_vez": 2}, "used up all attempts"), ({"vencidos": 2}, "unrepaired")],
)
def test_dead_letters_and_expired_gaps_alert_once(counts, word):
    first, second = told(gaps(**counts), gaps(**counts))
    assert (word in first, second) == (True, None)


def test_only_rfcs_that_are_newly_in_error_alert():
    assert told(errors("a"), errors("a"), errors("a", "b"), errors()) == [
        "source: 1 more RFC could not be compared",
        None,
        "source: 1 more RFC could not be compared",
        "source: every RFC can be compared again",
    ]


def test_a_failure_alerts_again_only_for_another_cause():
    causes = ("Listed 2 of 3", "Listed 1,000 of 1,200", "The key was refused")
    failures, recovery = [outage(Refused(cause)) for cause in causes], outage(recovers=True)
    assert told(*failures, recovery, recovery) == ["source failed", None, "source failed", "source runs again", None]


def test_a_gap_of_the_model_says_that_the_remedy_lies_in_dbt():
    assert "the remedy lies in dbt" in sent(gaps("transform", persistentes=1, persistentes_alguna_vez=1)).body


DOWN = SystemFault("syntage", "Syntage is down.")
PERSISTENT = {"abiertos": 2, "persistentes": 2, "persistentes_alguna_vez": 2}


@pytest.mark.parametrize(("remind_days", "reminded_on"), [(7, [7, 14]), (5, [5, 10, 15]), (0, [])])
def test_persistent_gaps_are_told_again_after_alert_remind_days(remind_days, reminded_on):
    _, *later = told(*(gaps(day=day, remind_days=remind_days, **PERSISTENT) for day in range(16)))
    reminders = {day: title for day, title in enumerate(later, 1) if title}
    assert reminders == dict.fromkeys(reminded_on, "ingestion: 2 gaps still open")


def test_nobody_is_reminded_of_gaps_that_are_acknowledged_or_not_urgent():
    later = gaps(day=30, abiertos=5, aceptados=2, sin_explicar=3, persistentes_alguna_vez=2)
    assert told(gaps(**PERSISTENT), later)[1:] == [None]


def test_a_clock_that_was_ahead_does_not_put_off_the_reminders():
    titles = told(*(gaps(day=day, **PERSISTENT) for day in (400, 0, 6, 7)))
    assert titles[1:] == [None, None, "ingestion: 2 gaps still open"]


def test_an_outage_is_told_when_it_starts_turns_stale_turns_degraded_and_then_weekly():
    worst = {"stale": True, "degraded": "syntage"}
    first = outage(DOWN), outage(DOWN, day=1, stale=True)
    later = (outage(DOWN, day=day, **worst) for day in (2, 8, 9, 10))
    assert told(*first, *later, outage(day=16, stale=True), outage(day=17, recovers=True), outage(day=30)) == [
        "source failed",
        "source is stale: no complete run for 26 hours",
        "source is degraded: syntage has failed 3 or more runs in a row",
        None,
        "source is still failing",
        None,
        "source is still failing",
        "source runs again",
        None,
    ]


def test_a_layer_that_never_starts_is_told_weekly_and_a_job_that_failed_only_if_it_fails_again():
    assert told(*(outage(day=day, stale=True) for day in (0, 6, 7)))[1:] == [None, "source is still stale"]
    events = outage(DOWN, name="verify"), outage(name="verify", day=8), outage(DOWN, name="verify", day=9)
    assert told(*events) == ["verify failed", None, "verify is still failing"]


def test_a_failure_that_is_at_once_degraded_and_stale_is_one_paragraph():
    assert sent(outage(DOWN, stale=True, degraded="syntage")).body.splitlines() == [
        "source failed.",
        "Syntage is down.",
        "syntage is degraded: it has failed 3 or more runs in a row.",
        "source is stale: no complete run for 26 hours.",
        "",
        "Next: consistencia doctor, then consistencia run source",
    ]


def test_an_alert_is_a_failure_if_urgent_a_success_for_a_recovery_and_otherwise_a_warning():
    expired, already_over = gaps(vencidos=1), outage(DOWN, recovers=True)
    events = gaps(**PERSISTENT), outage(DOWN), outage(stale=True), errors("a"), expired, already_over
    assert [sent(event).type for event in events] == [*["failure"] * 4, "warning", "warning"]
    recovery = outage(recovers=True)(AlertMemory(stale=True))
    assert message(recovery, {}, None).type == "success"
    both = message([*recovery, *gaps(**PERSISTENT)(AlertMemory())], {}, None)
    assert (both.type, both.title) == (
        "failure",
        "consistencia: ingestion: 2 more persistent gaps, 2 in all (and 1 more)",
    )


@pytest.mark.parametrize(
    ("event", "step"),
    [
        (outage(DOWN), "consistencia doctor, then consistencia run source"),
        (outage(DOWN, name="items"), "consistencia doctor, then consistencia run items --rfc RFC"),
        (outage(Refused("Set X."), name="verify"), "correct what the error names, then consistencia verify"),
        (outage(InvalidFindings("No.")), "report this as a fault of consistencia, then consistencia run source"),
        (outage(KeyError("x")), "report this as a fault of consistencia, then consistencia run source"),
        (outage(KeyboardInterrupt("x"), name="housekeeping"), "launch the job housekeeping again"),
        (
            outage(stale=True),
            "see that the schedule is on and that the runs end complete, then consistencia run source",
        ),
        (errors("a"), "consistencia run source"),
        (errors("a", estado="no_encontrado"), "consistencia ack --rfc RFC --reason REASON"),
    ],
)
def test_each_cause_has_its_own_next_step(event, step):
    last = sent(event).body.splitlines()[-1]
    assert (last.startswith("Next: "), last.rpartition(": ")[2]) == (True, step)


def test_an_alert_gives_the_open_gaps_of_its_layer_and_one_about_a_job_those_of_all():
    counts = {"source": {"abiertos": 1203, "aceptados": 3}, "ingestion": {"abiertos": 1, "aceptados": 0}}
    bodies = [message(outage(DOWN, name=name)(AlertMemory()), counts, None).body for name in ("ingestion", "verify")]
    assert [body.splitlines()[-2] for body in bodies] == [
        "Open now: 1 gap in ingestion.",
        "Open now: 1,201 gaps (source 1,200, ingestion 1), besides 3 acknowledged.",
    ]


@pytest.mark.parametrize("text", ["<!channel>", "@here", "*a* `b`", "_a_", "[a](https://b)", "&lt;", "a\n# b"])
def test_text_from_data_cannot_ping_or_mark_up(text):
    assert not any(mark in defuse_markup(text) for mark in ("<", "@", "*", "`", "_", "[", "://", "&lt", "\n"))


def test_an_rfc_and_a_settings_name_are_left_as_they_are():
    assert defuse_markup("ñ&a010101aa1: check ELK_HOST") == "ñ&a010101aa1: check ELK_HOST"


def test_a_delivery_that_keeps_failing_is_tried_seldom_and_holds_back_no_other():
    tries = []
    channel = SimpleNamespace(id="id", send=lambda title, body, alert_type: tries.append(title) or title == "good")
    outbox = Outbox()
    outbox.address_to([channel])
    for title in ("bad", "good"):
        outbox.add(Message(title, ""), [channel])
    for now in range(0, 3 * 86400, 10):
        outbox.deliver([channel], time.time() + now)
    assert (tries[:3], tries.count("bad"), outbox.waiting) == (["bad", "bad", "good"], 9, {"id": []})
