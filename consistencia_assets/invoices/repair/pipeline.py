"""The route by which invoices are repaired: a message on the Pub/Sub topic makes the pipeline fetch one again."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from typing import ClassVar

import orjson

from consistencia_assets.core.settings import Settings
from consistencia_assets.invoices.index.layout import read_layout
from consistencia_assets.invoices.repair.arrival import InvoiceWatcher
from consistencia_assets.invoices.syntage.lookup import invoice_path
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.repair.candidate import Candidate
from consistencia_assets.tracking.repair.route import Publish, Route
from consistencia_assets.warehouse.interface import Row
from consistencia_assets.warehouse.sql import Fragment


class InvoicePipeline(Route):
    """The users' pipeline, which fetches an invoice from Syntage and writes it to both the log and the index."""

    # About how fast the users' pipeline fetches invoices. It serves only to estimate how long a repair takes.
    messages_per_second = 43
    left_out_reasons: ClassVar[Mapping[str, str]] = {"without_id": "have no Syntage id in the log (reindex needs none)"}

    def messages(self, systems: Systems, marked: Sequence[tuple[Candidate, str]]) -> list[Row]:
        return [self._message(systems.settings, candidate, mark) for candidate, mark in marked]

    def _message(self, settings: Settings, candidate: Candidate, mark: str) -> Row:
        """The message that asks the pipeline to fetch the invoice again.

        `mark` is unique to the message. The pipeline writes it to the log as `webhook_uuid`, so the rows that a repair
        caused can be found there.
        """
        assert candidate.id_original, "A plan leaves out the invoices that have no id."
        return {
            "webhook_uuid": mark,
            "rfc": candidate.group_name.upper(),
            "via_api": True,
            "url": settings.syntage_url + invoice_path(candidate.id_original),
            "id": candidate.id_original,
        }

    @contextmanager
    def connect(self, systems: Systems) -> Iterator[Publish]:
        """Opens the topic, and yields the function that publishes to it. Raises if messages would be lost there."""
        with closing(systems.open_topic()) as topic:
            if caveat := topic.require_subscription():
                systems.announce(caveat)
            yield lambda messages: topic.publish([orjson.dumps(message) for message in messages])

    def why_unsendable(self) -> Fragment:
        """An SQL expression on a `gap`: 'without_id' if it lacks Syntage's id, which a message needs, or else NULL."""
        return Fragment("IF(gap.id IS NULL, 'without_id', NULL)")

    def watcher(self, systems: Systems, layer_names: Collection[str]) -> InvoiceWatcher:
        # An installation that runs only the layer `source` may have no index.
        uses_index = systems.settings.elk_host or "ingestion" in layer_names
        return InvoiceWatcher(systems, read_layout(systems.elk) if uses_index else None)


# The layers `ingestion` and `source` share it.
PIPELINE = InvoicePipeline()
