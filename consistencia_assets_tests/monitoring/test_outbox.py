"""An alert counts as delivered only once a channel has taken it."""

from types import SimpleNamespace

from consistencia_assets.tracking.alerts.messages import Message
from consistencia_assets.tracking.alerts.outbox import Outbox

LONG_AFTER = 10**12


def channel(name, *, works):
    return SimpleNamespace(id=name, send=lambda *message: works)


def after_sending(outbox, channels, tries=1):
    outbox.address_to(channels)
    outbox.add(Message("It failed", "Why."), channels)
    for attempt in range(1, tries + 1):
        outbox.deliver(channels, LONG_AFTER * attempt)
    return outbox


def test_the_empty_queue_of_a_replaced_url_is_no_delivery():
    outbox = after_sending(Outbox(), [channel("old", works=True)])
    assert outbox.has_reached_someone
    assert not after_sending(outbox, [channel("new", works=False)]).has_reached_someone


def test_an_alert_that_was_given_up_is_no_delivery():
    outbox = after_sending(Outbox(), [channel("down", works=False)], tries=20)
    assert (outbox.waiting, outbox.has_reached_someone) == ({"down": []}, False)
