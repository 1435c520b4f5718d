"""What Dagster shows on a check or an asset, as plain values."""

import re

import dagster as dg


def plain(metadata):
    """By each title less its number: a table as a list of rows, and anything else as its value."""
    return {
        re.sub(r"^[\d.]+ ", "", title): [record.data for record in value.records]
        if isinstance(value, dg.TableMetadataValue)
        else value.value
        for title, value in metadata.items()
    }


def on_check(world, asset, check):
    """What the check's latest result shows. `asset` is a key with slashes."""
    key = dg.AssetCheckKey(dg.AssetKey(asset.split("/")), check)
    [latest] = world.instance().event_log_storage.get_asset_check_execution_history(key, limit=1)
    return plain(latest.evaluation.metadata)


def on_asset(world, asset):
    """What the asset's latest materialization or observation shows."""
    key, instance = dg.AssetKey(asset.split("/")), world.instance()
    records = [*instance.fetch_materializations(key, 1).records, *instance.fetch_observations(key, 1).records]
    latest = max(records, key=lambda record: record.storage_id)
    return plain((latest.asset_materialization or latest.asset_observation).metadata)


def cells(rows, *names):
    return [tuple(row.get(name) for name in names) for row in rows]
