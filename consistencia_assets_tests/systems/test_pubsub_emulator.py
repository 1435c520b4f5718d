"""Against Google's own emulator, which no package registry offers, where it happens to be installed."""

import shutil
from contextlib import closing
from pathlib import Path

import grpc
import pytest
from google.cloud import pubsub_v1

from consistencia_assets.core.errors import SystemFault
from consistencia_assets.core.settings import settings_from
from consistencia_assets.systems.pubsub.client import PubSubTopic
from consistencia_assets_tests.support.pipeline import SUBSCRIPTION, TOPIC
from consistencia_assets_tests.support.servers import free_port, running

SDK = Path(shutil.which("gcloud") or "/absent/bin/gcloud").resolve().parents[1]
JAR = next(SDK.glob("platform/pubsub-emulator/lib/*.jar"), None)


@pytest.mark.skipif(not (JAR and shutil.which("java")), reason="Google's Pub/Sub emulator is not installed")
@pytest.mark.slow
def test_messages_reach_a_subscriber_only_once_the_subscription_exists(tmp_path):
    port, log = free_port(), tmp_path / "output"
    host = f"127.0.0.1:{port}"
    command = ["java", "-jar", JAR, "--host=127.0.0.1", f"--port={port}"]
    with (
        running(command, log, lambda: "Server started" in log.read_text()),
        closing(PubSubTopic(settings_from(gcp_project_id="made-up", pubsub_emulator_host=host))) as topic,
    ):
        publisher, subscriber = (
            kind(transport=kind.get_transport_class("grpc")(channel=grpc.insecure_channel(host)))
            for kind in (pubsub_v1.PublisherClient, pubsub_v1.SubscriberClient)
        )
        with pytest.raises(SystemFault, match=r"The topic .* does not exist"):
            topic.require_subscription()
        publisher.create_topic(name=TOPIC)
        with pytest.raises(SystemFault, match=r"The subscription .* does not exist"):
            topic.require_subscription()
        subscriber.create_subscription(name=SUBSCRIPTION, topic=TOPIC)

        assert topic.require_subscription() is None
        assert topic.publish([b"one", b"two"]) == [None, None]
        received = subscriber.pull(subscription=SUBSCRIPTION, max_messages=2).received_messages
        assert sorted(one.message.data for one in received) == [b"one", b"two"]
