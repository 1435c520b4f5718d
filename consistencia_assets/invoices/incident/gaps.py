"""The gaps of an investigation, with what only invoices have: the pipeline's logs, and wrong values by invoice.

"The pipeline's logs" are what its processes print, and not the log, which is the table of invoices.
"""

from datetime import timedelta

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from consistencia_assets.tracking.investigation.figures import written_at
from consistencia_assets.tracking.investigation.investigation import Investigation
from consistencia_assets.tracking.investigation.values import VALUE_COLUMNS
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Schema

# The pipeline's own logs say why it lost an invoice, and are kept for this long.
PIPELINE_LOG_RETENTION = timedelta(days=30)
_WRONG_VALUES = Schema("wrong_values", (c.LAYER, c.RFC, c.UUID, c.ID, *VALUE_COLUMNS))


def gaps_with_days_of_logs(found: Investigation) -> pd.DataFrame:
    """The gaps with the column `dias_de_logs`: for how many more days the pipeline's logs will cover each loss."""
    time_left = written_at(found.gaps) + PIPELINE_LOG_RETENTION - found.systems.settings.now()
    return found.gaps.assign(dias_de_logs=time_left.dt.days.clip(lower=0).astype("Int64"))


def wrong_values(found: Investigation) -> pa.Table:
    """A sorted row for each invoice and column that differs, with the values that the last run to see it found."""
    schema = _WRONG_VALUES.arrow
    # `columnas` names the columns that differ. If no gap has any, the published values need not be read.
    if found.gaps["columnas"].isna().all():
        return schema.empty_table()
    # A comparison's gap has values too, but neither a uuid nor an id.
    is_of_an_invoice = pc.field("uuid").is_valid() | pc.field("id").is_valid()
    batches = []
    for batch in found.work.batches(found.values):
        wrong = batch.filter(is_of_an_invoice & pc.field("column_name").is_valid())
        batches.append(wrong.rename_columns({"group_name": "rfc"}).select(schema.names).cast(schema))
    return pa.Table.from_batches(batches, schema).sort_by([(name, "ascending") for name in schema.names])
