"""The gaps of declared comparisons, with the values that were last published for each. Reads only what is stored."""

from collections.abc import Sequence

from consistencia_assets.compare.declared import DeclaredLayer
from consistencia_assets.compare.differences import SHOWN
from consistencia_assets.compare.layer import gaps_of
from consistencia_assets.connectors.warehouse.interface import Column, Schema
from consistencia_assets.core.times import EPOCH
from consistencia_assets.store import columns as c
from consistencia_assets.store.published import published
from consistencia_assets.store.work import Sql, WorkArea

GAP_VALUES = Schema(
    "gap_values",
    (
        *(c.LAYER, c.CLAVE, c.TIPO, *SHOWN.columns[2:], Column("group_name", "STRING")),
        *(Column("first_seen", "TIMESTAMP"), Column("dias", "INT64"), Column("estado", "STRING")),
    ),
)


def gather_gaps(work: WorkArea, layers: Sequence[DeclaredLayer], *, from_last_run: bool) -> int:
    """Fills `gap_values`, with a row for each gap and column that differs. Returns how many."""
    systems = work.systems
    runs = {layer.name: run for layer in layers if (run := layer.latest_run(systems))}
    found = {one.name: published(systems, one.report, "report_differences") for one in layers if one.name in runs}
    if not found:
        return work.load(GAP_VALUES, [])
    union = Sql(
        f"({' UNION ALL '.join(f'SELECT * FROM {{of_{name}}}' for name in found)})",
        {f"of_{name}": rows for name, rows in found.items()},
    )
    run_ids = [f"{name} {run['run_id']}" for name, run in runs.items()]
    chosen = (
        gaps_of(systems, layers)
        .on(work)
        .given(
            closed_too=from_last_run,
            from_last_run=from_last_run,
            since=EPOCH,
            run_ids=run_ids,
            all_groups=True,
            groups=[],
        )
    )
    return chosen.naming(found=union).build("compare/gap_values.sql")
