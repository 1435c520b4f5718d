import time
from collections import Counter
from functools import partial
from types import SimpleNamespace

import pytest

from consistencia_assets.core.text import inert
from consistencia_assets.monitoring.alerts import rules
from consistencia_assets.monitoring.alerts.outbox import Outbox
from consistencia_assets.monitoring.alerts.rules import Message, Said
from consistencia_assets.project.project import Project
from consistencia_assets.runs.record import Details, RunRecord
from consistencia_assets_tests.support.world import NOW

LAYERS = {layer.name: layer for layer in Project().layers}


def gaps(layer="ingestion", **counts):
    return lambda said: rules.gaps(LAYERS[layer], Counter(counts), list, said)


def published(layer, **details):
    known = {"run_id": "", "run_at": NOW, "mode": "", "actual": True, "window_lower": None, "window_end": None}
    complete = not details.get("not_compared")
    record = RunRecord(layer=layer, resultado="completo", completo=complete, details=Details(**details), **known)
    return lambda said: rules.findings(LAYERS[layer], record, said, 1000)


def errors(*rfcs):
    rows = [{"rfc": rfc, "estado": "error", "error": "HTTP 500", "was_compared": False} for rfc in rfcs]
    return published("source", not_compared=rows)


def told(*events):
    """Each one's headline, with the state stored and read back between them."""
    said, titles = Said(), []
    for event in events:
        titles.append(", ".join(change.headline for change in event(said)) or None)
        said = Said.model_validate_json(said.model_dump_json())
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
    mass = published("ingestion", new_gaps=[{"rfc": "a", "nuevos": 2000}])
    assert told(mass, gaps(abiertos=2000, sin_explicar=2000), gaps(abiertos=5)) == [
        "ingestion: 2,000 new gaps, 2,000 open",
        None,
        "ingestion: the gaps that were reported are closed",
    ]


@pytest.mark.parametrize(
    ("counts", "word"), [({"agotados": 2, "agotados_alguna_vez": 2}, "(agotado)"), ({"vencidos": 2}, "(vencido)")]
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
    causes = ("HTTP 503 (request id abc)", "HTTP 503 (request id def)", "The key was refused")
    failures, recovery = (
        [partial(rules.failure, "source", cause) for cause in causes],
        partial(rules.recovery, "source"),
    )
    assert told(*failures, recovery, recovery) == ["source failed", None, "source failed", "source runs again", None]


def test_a_gap_of_the_model_says_that_the_remedy_lies_in_dbt():
    changes = list(gaps("transform", persistentes=1, persistentes_alguna_vez=1)(Said()))
    assert "the remedy lies in dbt" in rules.message(changes, None).body


@pytest.mark.parametrize("text", ["<!channel>", "@here", "*a* `b`", "_a_", "[a](https://b)", "&lt;", "a\n# b"])
def test_text_from_data_cannot_ping_or_mark_up(text):
    assert not any(mark in inert(text) for mark in ("<", "@", "*", "`", "_", "[", "://", "&lt", "\n"))


def test_an_rfc_and_a_settings_name_are_left_as_they_are():
    assert inert("ñ&a010101aa1: check ELK_HOST") == "ñ&a010101aa1: check ELK_HOST"


def test_a_delivery_that_keeps_failing_is_tried_seldom_and_holds_back_no_other():
    tries = []
    channel = SimpleNamespace(id="id", send=lambda title, body: tries.append(title) or title == "good")
    outbox = Outbox()
    outbox.address_to([channel])
    for title in ("bad", "good"):
        outbox.add(Message(title, ""), [channel])
    for now in range(0, 3 * 86400, 10):
        outbox.deliver([channel], time.time() + now)
    assert (tries[:3], tries.count("bad"), outbox.waiting) == (["bad", "bad", "good"], 9, {"id": []})
