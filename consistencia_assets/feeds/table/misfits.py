"""What is said of rows that are not loaded, because a column of the copy cannot hold one of their values."""

from collections.abc import Mapping

from consistencia_assets.feeds.copy.notices import listed
from consistencia_assets.feeds.table.staging import Staging
from consistencia_assets.tracking.runs.record import Notice


def describe_misfits(misfits: Mapping[str, int]) -> str:
    by_column = listed([f"{name} ({values:,})" for name, values in misfits.items()])
    return (
        f"These columns have values that the copy cannot hold exactly: {by_column}. Their rows are not loaded, and"
        " a proof makes them gaps."
    )


def misfit_notices(staging: Staging) -> list[Notice]:
    """Each column is told of once, until a proof finds that all of its values fit."""
    if set(staging.misfits) <= set(staging.layout.position.misfit_columns):
        return []
    redo = staging.layout.copy.how_to_redo("the copy's column")
    step = f"correct the values in the source. A number or a date can also be kept as text: {redo}"
    return [Notice(headline="some rows cannot be loaded", details=(describe_misfits(staging.misfits),), step=step)]
