"""The layers of one installation: the built-in ones that are in use, and the declared comparisons and feeds."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from typing import Any

from pydantic import SecretStr

from consistencia_assets.core.errors import BadRequest
from consistencia_assets.core.settings import Settings
from consistencia_assets.core.times import DEFAULT_TIMEZONE
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.invoices.catalogue import LAYERS
from consistencia_assets.invoices.layer import InvoiceLayer
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.declared import DeclaredLayer
from consistencia_assets.tracking.layers.declared_comparison import DeclaredComparison
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.warehouse.choice import open_warehouse


@dataclass(frozen=True)
class Project:
    """Everything that one installation runs. The default is that of an installation without a declaration."""

    # Most code uses `layers`, and asks each layer for what it needs. The lists by kind are for the commands and jobs
    # that exist for one kind only, such as `where` for invoices and the cycle of loads for feeds.
    invoice_layers: tuple[InvoiceLayer, ...] = LAYERS
    comparisons: tuple[DeclaredComparison, ...] = ()
    # The time zone of schedules and partitions, in which times are also typed and shown, and days counted.
    timezone: str = DEFAULT_TIMEZONE
    feeds: tuple[Feed, ...] = ()
    # `every` is the time from the end of one cycle of loads to the start of the next, and `pause` the time between two
    # feeds.
    every: timedelta = timedelta(0)
    pause: timedelta = timedelta(0)
    # For each connection, which is a setting with a database's URL, the tables that feeds read there, as declared.
    fed_tables: Mapping[str, Sequence[str]] = field(default_factory=dict)
    # Patterns of the source tables that have no feed on purpose. `doctor` points out any other table without a feed.
    skip_tables: tuple[str, ...] = ()
    # The values of the settings that the declaration names for APIs and webhooks.
    named_settings: Mapping[str, SecretStr] = field(default_factory=dict)

    @property
    def layers(self) -> tuple[Layer, ...]:
        """Every layer, in the order in which they run."""
        return (*self.invoice_layers, *self.declared)

    @property
    def declared(self) -> tuple[DeclaredLayer, ...]:
        """The feeds and the comparisons. The feeds come first, since a comparison may read what they load."""
        return (*self.feeds, *self.comparisons)

    @property
    def repairable(self) -> tuple[Layer, ...]:
        """The layers whose gaps can be sent to the repair pipeline."""
        return tuple(layer for layer in self.layers if layer.repair)

    def feeds_among(self, layers: Iterable[Layer]) -> list[Feed]:
        """Those of the layers that are feeds, in the order in which they are declared."""
        names = {layer.name for layer in layers}
        return [feed for feed in self.feeds if feed.name in names]

    def named(self, typed: str) -> Layer:
        """The layer that a user has named, in any letter case. It raises if there is none."""
        for layer in self.layers:
            if layer.name == typed.strip().lower():
                return layer
        raise BadRequest(
            f"There is no layer {typed!r}. The layers are {', '.join(layer.name for layer in self.layers)}."
        )

    def complete(self, settings: Settings) -> Settings:
        """The settings with what they take from the declaration: its time zone, and the settings that it names."""
        return settings.model_copy(
            update={"timezone": self.timezone, "named": {**self.named_settings, **settings.named}}
        )

    def connect(self, settings: Settings, bigquery_client: Callable[[], Any] | None = None) -> Systems:
        """The systems that this project's commands use. The caller closes them.

        `bigquery_client` makes that client, if another Dagster project has its own way to.
        """
        settings = self.complete(settings)
        # BigQuery can join only tables of one location, so the warehouse takes the location of the first table.
        tables = (table for layer in self.layers if (table := layer.locating_table(settings)))
        return Systems(settings, open_warehouse(settings, next(tables, None), client=bigquery_client))
