"""What people are told about misfits: the values that a column of the copy cannot hold, whose rows are not loaded."""

from collections.abc import Mapping

from consistencia_assets.feeds.copy.notices import short_list
from consistencia_assets.feeds.table.declaration import how_to_rebuild
from consistencia_assets.feeds.table.staging import Staging
from consistencia_assets.tracking.runs.record import Notice


def describe_misfits(misfits: Mapping[str, int]) -> str:
    """Sentences that name the columns with misfits. `misfits` has the number of such values in each column."""
    by_column = short_list([f"{name} ({values:,})" for name, values in misfits.items()])
    return (
        f"These columns have values that the copy cannot hold exactly: {by_column}. Their rows are not loaded, and"
        " a proof makes them gaps."
    )


def misfit_notices(staging: Staging) -> list[Notice]:
    """A notice, which is alerted once, if the rows just read have misfits in a column that had none.

    The position lists the columns that were already alerted, until a proof finds no misfit in them.
    """
    if set(staging.misfits) <= set(staging.layout.position.misfit_columns):
        return []
    rebuild = how_to_rebuild("the copy's column")
    step = f"correct the values in the source. A number or a date can also be kept as text: {rebuild}"
    return [Notice(headline="some rows cannot be loaded", details=(describe_misfits(staging.misfits),), step=step)]
