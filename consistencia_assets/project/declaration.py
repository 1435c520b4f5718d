"""The model of consistencia.yaml as a whole. docs/consistencia.schema.json is generated from it."""

import keyword
import re
from typing import Annotated, Any, Self

from pydantic import AfterValidator, Field, ValidationInfo, field_validator, model_validator

from consistencia_assets.core.times import DEFAULT_TIMEZONE
from consistencia_assets.project.feed_defaults import FeedDefaults, WrittenFeed
from consistencia_assets.project.feeds import FeedCycleSpec, FeedSpec
from consistencia_assets.project.sections import ComparisonSpec, LayersSpec
from consistencia_assets.project.values import Names, Section, checked_zone

# The name of a comparison or a feed also becomes that of a job, a lock and a layer. These are taken by us or by
# Dagster.
_RESERVED_NAMES = (
    "ingestion source transform items reprocess reindex verify housekeeping check_health health alerts sources"
)
_RESERVED_NAMES += " ack dagster demo duckdb gaps ledgers repair syntage"
_RESERVED_NAMES += " feeds load_feeds prove_feeds feed_cycle context config input output type meta"


def is_reserved(name: str) -> bool:
    """Whether no comparison or feed may have this name."""
    return name in _RESERVED_NAMES.split() or keyword.iskeyword(name) or name.startswith("prove_feeds_")


class Declaration(Section):
    """The contents of consistencia.yaml."""

    timezone: Annotated[str, AfterValidator(checked_zone)] = DEFAULT_TIMEZONE
    """The time zone of schedules and partitions, in which times are also typed and shown, and days counted."""
    layers: LayersSpec | None = None
    """The built-in invoice layers that are in use."""
    comparisons: dict[str, ComparisonSpec] = Field({})
    # This must come before `feeds`, because Pydantic validates the fields in this order.
    feed_defaults: FeedDefaults = FeedDefaults()
    """The value that each feed takes for a key that it leaves out."""
    feeds: dict[str, FeedSpec] = Field({})
    """Tables to load into the warehouse, in this order, and to prove and repair."""
    feed_cycle: FeedCycleSpec = FeedCycleSpec()
    skip_tables: Names = Field([])
    """Tables that have no feed on purpose, as table, schema.table or SHOP_URL:schema.table. * is any text."""

    @field_validator("feeds", mode="before", json_schema_input_type=dict[str, WrittenFeed | None])
    @classmethod
    def _take_their_defaults(cls, feeds: Any, info: ValidationInfo) -> Any:
        if not (defaults := info.data.get("feed_defaults")):
            # The defaults have a mistake, which is reported already. Each feed that relies on them would seem to have
            # one too.
            return {}
        return (
            {name: defaults.applied_to(name, one) for name, one in feeds.items()} if isinstance(feeds, dict) else feeds
        )

    @field_validator("comparisons", "feeds")
    @classmethod
    def _have_usable_names(cls, declared: dict[str, Any]) -> dict[str, Any]:
        for name in declared:
            if not re.fullmatch(r"[a-z][a-z0-9_]{0,59}", name):
                raise ValueError(f"has the name {name!r}. Use up to 60 of a-z, 0-9 and _, starting with a letter")
            if is_reserved(name):
                raise ValueError(f"has the name {name!r}, which is taken. Choose another")
        return declared

    @model_validator(mode="after")
    def _names_and_targets_are_distinct(self) -> Self:
        if both := self.comparisons.keys() & self.feeds.keys():
            raise ValueError(f"has a comparison and a feed that are both called {min(both)}")
        targets: dict[str, str] = {}
        for name, feed in self.feeds.items():
            # The table's asset would be consistencia/<table>, and the results of our layers have such keys.
            if feed.target.split(".")[-2:-1] == ["consistencia"]:
                raise ValueError(f"loads {name} into the dataset consistencia, whose name our own assets have")
            if (other := targets.setdefault(feed.target.lower(), name)) != name:
                raise ValueError(f"has two feeds, {other} and {name}, with the same target")
        return self
