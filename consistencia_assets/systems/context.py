"""The outside systems that one command or run reaches."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING

from consistencia_assets.core.gap_policy import GapPolicy
from consistencia_assets.core.progress import Progress, unwatched
from consistencia_assets.core.settings import Settings
from consistencia_assets.systems.pubsub.topic import Topic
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


def _topic(settings: Settings) -> Topic:
    from consistencia_assets.systems.pubsub.client import PubSubTopic

    return PubSubTopic(settings)


@dataclass(frozen=True)
class Systems:
    """Each client is imported and made on first use, so a command pays only for the systems that it reads."""

    settings: Settings
    warehouse: Warehouse
    make_elk: Callable[[Settings], Cluster] = _cluster
    make_syntage: Callable[[Settings], SyntageApi] = _syntage
    make_topic: Callable[[Settings], Topic] = _topic
    progress: Progress = unwatched
    # Tells whoever is watching something that they should know before the work ends. It may have `foreign` text.
    announce: Callable[[str], None] = lambda text: None
    # Tables of ours that are known to have all their columns, which they then keep.
    complete_tables: dict[Table, set[str]] = field(default_factory=dict)
    # In a Dagster run, those of every layer in use.
    gap_policies: Sequence[GapPolicy] = ()
    _opened: ExitStack = field(default_factory=ExitStack)

    @property
    def report_dataset(self) -> ReportDataset:
        return ReportDataset(self.warehouse, self.settings.report_dataset, self.complete_tables)

    @cached_property
    def elk(self) -> Cluster:
        cluster = self.make_elk(self.settings)
        self._opened.callback(cluster.close)
        return cluster

    @cached_property
    def syntage(self) -> SyntageApi:
        return self.make_syntage(self.settings)

    def open_topic(self) -> Topic:
        return self.make_topic(self.settings)

    def close(self) -> None:
        self.warehouse.close()
        self._opened.close()
