"""The gaps of declared comparisons, with the values that were last published for each. Reads only what is stored."""

from collections.abc import Sequence

from consistencia_assets.compare.tables.findings import SHOWN
from consistencia_assets.core.times import EPOCH
from consistencia_assets.store.work import Sql, WorkArea
from consistencia_assets.tracking.layers.declared import DeclaredLayer
from consistencia_assets.tracking.layers.last_found import last_found
from consistencia_assets.tracking.layers.layer import gaps_of
from consistencia_assets.tracking.runs.history import History
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Schema

GAP_VALUES = Schema(
    "gap_values",
    (
        *(c.LAYER, c.CLAVE, c.TIPO, *SHOWN.columns[2:], Column("group_name", "STRING")),
        *(Column("first_seen", "TIMESTAMP"), Column("dias", "INT64"), Column("estado", "STRING")),
    ),
)
# Only these two kinds of finding have values.
_CHOSEN = """
SELECT *, clave AS record_key,
    CASE tipo WHEN 'diferente' THEN 'different' WHEN 'duplicado' THEN 'duplicated' END AS kind
FROM {tracking/gaps/investigated.sql}"""


def gather_gaps(work: WorkArea, layers: Sequence[DeclaredLayer], *, from_last_run: bool) -> int:
    """Fills `gap_values`, with a row for each gap and column that differs. Returns how many."""
    systems = work.systems
    runs = History.of(systems, [layer.publisher for layer in layers]).latest_published()
    if not runs:
        return work.load(GAP_VALUES, [])
    named = gaps_of(systems, layers).on(work, [f"{name} {run_id}" for name, run_id in runs.items()])
    chosen = named.given(closed_too=from_last_run, from_last_run=from_last_run, since=EPOCH, all_groups=True, groups=[])
    chosen.build_from("chosen_gaps", _CHOSEN)
    found = last_found(work, list(runs), Sql("(SELECT * FROM {chosen_gaps} WHERE kind IS NOT NULL)"))
    return work.naming(found=found).build("tracking/layers/gap_values.sql")
