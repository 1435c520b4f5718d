"""Pub/Sub's gRPC API on loopback, as far as the product uses it, and the repair pipeline behind it."""

import json
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import grpc
from google import pubsub_v1 as pubsub
from google.iam.v1.iam_policy_pb2 import TestIamPermissionsResponse

TOPIC = "projects/made-up/topics/invoices-api-prod"
SUBSCRIPTION = "projects/made-up/subscriptions/invoices-api-subscription"


class PubSubServer(ExitStack):
    def __init__(self):
        super().__init__()
        self.messages = []
        self.rights = ["pubsub.topics.publish"]
        # A status code and a message, with which to refuse a request for the topic.
        self.topic_refusal = None
        # A status code in its place refuses the request for it.
        self.subscription = pubsub.Subscription(name=SUBSCRIPTION, topic=TOPIC)
        self.subscriptions = [SUBSCRIPTION]
        # Given each batch before it is taken; returns a status code to refuse it with, or None.
        self.fault = lambda batch: None
        self._one_at_a_time = threading.Lock()
        server = grpc.server(self.enter_context(ThreadPoolExecutor(4)), self._handlers())
        self.settings = {
            "pubsub_emulator_host": f"127.0.0.1:{server.add_insecure_port('127.0.0.1:0')}",
            "pubsub_topic": TOPIC,
            "pubsub_subscription": SUBSCRIPTION,
        }
        server.start()
        self.callback(server.stop, None)

    def receive(self, batch):
        self.messages += batch

    def _handlers(self):
        def method(handle, request, reply):
            return grpc.unary_unary_rpc_method_handler(handle, request.deserialize, reply.serialize)

        publisher = {
            "GetTopic": method(self._get_topic, pubsub.GetTopicRequest, pubsub.Topic),
            "ListTopicSubscriptions": method(
                lambda request, context: pubsub.ListTopicSubscriptionsResponse(subscriptions=self.subscriptions),
                pubsub.ListTopicSubscriptionsRequest,
                pubsub.ListTopicSubscriptionsResponse,
            ),
            "Publish": method(self._publish, pubsub.PublishRequest, pubsub.PublishResponse),
        }
        subscriber = {
            "GetSubscription": method(self._get_subscription, pubsub.GetSubscriptionRequest, pubsub.Subscription)
        }
        rights = grpc.unary_unary_rpc_method_handler(
            lambda request, context: TestIamPermissionsResponse(permissions=self.rights).SerializeToString()
        )
        return [
            grpc.method_handlers_generic_handler("google.iam.v1.IAMPolicy", {"TestIamPermissions": rights}),
            grpc.method_handlers_generic_handler("google.pubsub.v1.Publisher", publisher),
            grpc.method_handlers_generic_handler("google.pubsub.v1.Subscriber", subscriber),
        ]

    def _get_topic(self, request, context):
        if self.topic_refusal:
            context.abort(*self.topic_refusal)
        if request.topic != TOPIC:
            context.abort(grpc.StatusCode.NOT_FOUND, "No such topic")
        return pubsub.Topic(name=TOPIC)

    def _get_subscription(self, request, context):
        if isinstance(self.subscription, grpc.StatusCode):
            context.abort(self.subscription, "No")
        return self.subscription

    def _publish(self, request, context):
        batch = [json.loads(message.data) for message in pubsub.PublishRequest.pb(request).messages]
        with self._one_at_a_time:
            if code := self.fault(batch):
                context.abort(code, "Refused by the test")
            self.receive(batch)
        return pubsub.PublishResponse(message_ids=["1"] * len(batch))


class Pipeline(PubSubServer):
    def __init__(self, world):
        super().__init__()
        self.world = world
        self.is_on = True
        self._unread = []
        # Ids whose fetch fails.
        self.drops = set()
        self.knows_dedicated_indices = True

    @property
    def sent_ids(self):
        return [message["id"] for message in self.messages]

    def start(self):
        """Switches it on. It first works through the messages that Pub/Sub has kept for it."""
        self.is_on, waiting, self._unread = True, self._unread, []
        self._process(waiting)

    def receive(self, batch):
        super().receive(batch)
        if self.is_on:
            self._process(batch)
        else:
            self._unread += batch

    def _process(self, batch):
        world = self.world
        ids = [message["id"] for message in batch if message["id"] not in self.drops]
        if rows := [{**world.known[invoice_id], "load_dts": world.now} for invoice_id in ids]:
            world.log(*rows)
        for logged in rows:
            own = f"invoices-{logged['rfc'].lower()}"
            world.index(
                logged, into=own if self.knows_dedicated_indices and own in world.cluster.indices else "invoices"
            )
