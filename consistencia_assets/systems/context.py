"""`Systems`, the one object through which a command or a run reaches the outside world."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any

from consistencia_assets.core.gap_policy import GapPolicy
from consistencia_assets.core.progress import Progress, ignore_progress
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.pubsub.topic import Topic, TopicName
from consistencia_assets.warehouse.dataset import ReportDataset
from consistencia_assets.warehouse.interface import Table, Warehouse

if TYPE_CHECKING:
    from consistencia_assets.systems.elasticsearch.cluster import Cluster
    from consistencia_assets.systems.syntage.api import SyntageApi


def _cluster(settings: Settings) -> Cluster:
    from consistencia_assets.systems.elasticsearch.cluster import Cluster

    return Cluster(settings)


def _syntage(settings: Settings) -> SyntageApi:
    from consistencia_assets.systems.syntage.api import SyntageApi

    return SyntageApi(settings)


def _topic(settings: Settings, name: TopicName) -> Topic:
    from consistencia_assets.systems.pubsub.client import PubSubTopic

    return PubSubTopic(settings, name)


@dataclass(frozen=True)
class Systems:
    """The settings, the warehouse, and the clients of the systems that the settings name.

    Each client is imported and made on first use, so a command pays only for the systems that it reads. A database or a
    mailbox has no client here, because its side connects to it.
    """

    settings: Settings
    warehouse: Warehouse
    # Tests and the demo replace these, to put a stand-in in the place of a system.
    make_elk: Callable[[Settings], Cluster] = _cluster
    make_syntage: Callable[[Settings], SyntageApi] = _syntage
    make_topic: Callable[[Settings, TopicName], Topic] = _topic
    # Reports how far a long read has come.
    progress: Progress = ignore_progress
    # Tells whoever is watching something that they should know before the work ends. The text may have `foreign` parts.
    announce: Callable[[str], None] = lambda text: None
    # A cache of our own tables that are known to have all their columns, so that each is checked only once.
    complete_tables: dict[Table, set[str]] = field(default_factory=dict)
    # For every layer in use, how long its repairs may take to arrive and whether its gaps are urgent. With these, one
    # query can count all the layers' gaps. It is empty outside a Dagster run.
    gap_policies: Sequence[GapPolicy] = ()
    # What each side keeps from one call to the next, such as the rows that it has listed. A side itself outlives the
    # run, so it must not hold them.
    kept_by_sides: dict[object, Any] = field(default_factory=dict)
    # Whether it serves one comparison of each table and is then closed. A side may then remember its columns.
    is_short_lived: bool = False
    _opened: ExitStack = field(default_factory=ExitStack)

    @property
    def report_dataset(self) -> ReportDataset:
        return ReportDataset(self.warehouse, self.settings.report_dataset, self.complete_tables)

    @cached_property
    def elk(self) -> Cluster:
        """The Elasticsearch cluster at ELK_HOST."""
        cluster = self.make_elk(self.settings)
        self._opened.callback(cluster.close)
        return cluster

    @cached_property
    def syntage(self) -> SyntageApi:
        return self.make_syntage(self.settings)

    @cached_property
    def storage(self) -> Any:
        """Google's client for Cloud Storage."""
        from consistencia_assets.systems.files.cloud_storage import storage_client

        client = storage_client(self.settings)
        self._opened.callback(client.close)
        return client

    def open_topic(self, name: TopicName | None = None) -> Topic:
        """A new client for a Pub/Sub topic, by default that to which invoices are sent for repair.

        The caller closes it.
        """
        return self.make_topic(self.settings, name or TopicName.of_invoices(self.settings))

    def close_at_the_end(self, close: Callable[[], object]) -> None:
        self._opened.callback(close)

    def close(self) -> None:
        self.warehouse.close()
        self._opened.close()
        self.kept_by_sides.clear()
