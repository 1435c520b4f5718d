"""The metadata that an asset's page shows first: the overview of a layer's run, and that of a feed's load."""

from collections.abc import Sequence

import dagster as dg

from consistencia_assets.core.display import RESULT
from consistencia_assets.defs.display.metadata import Metadata, overview_metadata, table
from consistencia_assets.defs.display.what_is_wrong import examples_metadata
from consistencia_assets.feeds.examples import quarantined_files
from consistencia_assets.feeds.feed import Feed
from consistencia_assets.feeds.results import Loaded
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.layers.layer import Layer
from consistencia_assets.tracking.layers.results import Outcome
from consistencia_assets.warehouse.interface import Identifier, Row
from consistencia_assets.warehouse.sql import sql_file


def result_metadata(layer: Layer, systems: Systems, outcome: Outcome, examples: Sequence[Row]) -> Metadata:
    """The overview of a run, for the asset that has the layer's result.

    `examples` are a few rows from the run's work tables, which the layer has chosen to show in the overview.
    """
    overview = layer.narrator.overview(outcome, _recent_runs_with_findings(layer, systems), examples)
    # These titles sort after the overview's fourth entry, which has a few of the keys.
    rest = examples_metadata(systems, layer.rest_of_the_findings(systems, outcome), "4.")
    return overview_metadata(overview, outcome.run.timezone) | rest


def load_metadata(feed: Feed, systems: Systems, loaded: Loaded, live_rows: int) -> Metadata:
    """What a load did and the columns that the copy has now, for the asset of the feed's table."""
    columns, files = systems.warehouse.columns(feed.copy.target) or (), loaded.in_quarantine
    return {
        RESULT: feed.narrator.describe_load(loaded),
        "dagster/row_count": live_rows,
        "dagster/column_schema": dg.TableSchema(
            [dg.TableColumn(column.native_name, column.native_type) for column in columns]
        ),
        "read": loaded.read,
        "inserted": loaded.inserted,
        "updated": loaded.updated,
        "quarantined": loaded.quarantined,
        **(examples_metadata(systems, quarantined_files(systems, {feed.name: files}), "2.") if files else {}),
        **table("quarantined_by_error", loaded.rejected, systems.settings.timezone),
    }


def _recent_runs_with_findings(layer: Layer, systems: Systems) -> list[Row]:
    """A row for each recent run that had some finding, latest first, with its time and its count of each kind.

    They show when an outage was, which the latest run alone would not once the outage is repaired.
    """
    # The summary's table does not exist yet, or lacks our columns, as when the layer's first run is a dry run.
    if not systems.report_dataset.is_adopted(layer.report.summary):
        return []
    columns = layer.narrator.finding_columns
    query = sql_file(
        "defs/display/recent_runs.sql",
        summary=layer.published(systems).select("summary"),
        counts=[(Identifier(column), Identifier(name)) for name, column in columns.items()],
    )
    return [run for run in systems.warehouse.rows(query) if any(run[name] for name in columns)]
