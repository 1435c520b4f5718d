"""Writes a step's result in the log of its Dagster run, which otherwise has only Dagster's own events."""

from consistencia_assets.core.display import RESULT
from consistencia_assets.defs.display.metadata import Metadata
from consistencia_assets.defs.runs.ownership import Context


def log_result_line(context: Context, name: str, metadata: Metadata, *, is_well: bool) -> None:
    """Logs the sentences with which the `metadata` of the layer or asset `name` opens. They warn unless `is_well`."""
    line = f"Result of {name}: {metadata[RESULT]}"
    if is_well:
        context.log.info(line)
    else:
        context.log.warning(line)
