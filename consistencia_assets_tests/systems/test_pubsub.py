"""Each way in which Pub/Sub is known to fail, through the real client on a local server."""

import threading
from contextlib import closing
from datetime import timedelta

import pytest
from grpc import StatusCode

from consistencia_assets.core.errors import SystemFault, is_transient
from consistencia_assets.core.settings import settings_from
from consistencia_assets.systems.pubsub.client import PubSubTopic
from consistencia_assets_tests.support.pipeline import PubSubServer

TRANSIENT = ["ABORTED", "CANCELLED", "DEADLINE_EXCEEDED", "INTERNAL", "RESOURCE_EXHAUSTED", "UNAVAILABLE", "UNKNOWN"]
MOMENT = timedelta(milliseconds=300)


@pytest.fixture
def server():
    with PubSubServer() as made:
        yield made


def topic_of(server, **options):
    return server.enter_context(closing(PubSubTopic(settings_from(**server.settings), **options)))


@pytest.mark.parametrize("code", TRANSIENT)
def test_what_googles_own_retry_covers_is_retried_and_then_transient(server, code):
    refusals = [StatusCode[code]]
    server.fault = lambda batch: refusals.pop() if refusals else None
    assert (topic_of(server).publish([b"1"]), server.messages, refusals) == ([None], [1], [])
    server.fault = lambda batch: StatusCode[code]
    [fault] = topic_of(server, timeout=MOMENT).publish([b"2"])
    assert is_transient(fault)


@pytest.mark.parametrize("code", ["PERMISSION_DENIED", "NOT_FOUND", "INVALID_ARGUMENT", "UNAUTHENTICATED"])
def test_a_refusal_is_lasting_and_not_retried(server, code):
    batches = []
    server.fault = lambda batch: batches.append(batch) or StatusCode[code]
    [fault] = topic_of(server).publish([b"1"])
    assert (isinstance(fault, SystemFault), is_transient(fault), batches) == (True, False, [[1]])


def test_a_publish_that_gets_no_answer_times_out(server):
    ended = threading.Event()
    server.callback(ended.set)
    server.fault = lambda batch: ended.wait() and None
    [fault] = topic_of(server, timeout=MOMENT).publish([b"1"])
    assert is_transient(fault)


def test_a_machines_access_scopes_are_named(server):
    server.topic_refusal = (StatusCode.PERMISSION_DENIED, "Request had insufficient authentication scopes.")
    with pytest.raises(SystemFault, match="scope cloud-platform"):
        topic_of(server).require_subscription()


def test_an_account_that_may_publish_need_not_read_the_topic(server):
    server.topic_refusal = (StatusCode.PERMISSION_DENIED, "User not authorized to perform this action.")
    assert topic_of(server).require_subscription() is None
    server.rights = []
    with pytest.raises(SystemFault, match=r"roles/pubsub\.publisher"):
        topic_of(server).require_subscription()
