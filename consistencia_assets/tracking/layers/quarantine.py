"""Adds the records that a run could not compare to the ledger of the quarantine, each of them only once."""

from collections.abc import Iterable
from dataclasses import dataclass

from consistencia_assets.core.run import Run
from consistencia_assets.systems.context import Systems
from consistencia_assets.tracking.english_views import QUARANTINE_VIEW
from consistencia_assets.tracking.ledgers import QUARANTINE
from consistencia_assets.warehouse.dataset import ReportDataset
from consistencia_assets.warehouse.interface import Insert, Query, Row, Schema, WorkTable
from consistencia_assets.warehouse.publishing import stamp
from consistencia_assets.warehouse.report import STAMP
from consistencia_assets.warehouse.sql import fragment, join_with, sql, sql_file
from consistencia_assets.warehouse.work import WorkArea

# The work table in which a run lists such records. It lacks the columns that say which run a row is from (STAMP).
SET_ASIDE = Schema("set_aside", tuple(column for column in QUARANTINE.columns if column not in STAMP))


@dataclass(frozen=True)
class NewlyQuarantined:
    # The statement that adds the records to the ledger, or no statement if none of them is new.
    inserts: list[Insert]
    # For each `source` and `error`, how many `records` are new.
    counts: list[Row]


def find_newly_quarantined(
    work: WorkArea, dataset: ReportDataset, run: Run, set_aside: WorkTable | None
) -> NewlyQuarantined:
    """Those records of `set_aside`, which the run could not compare, that the quarantine does not have yet."""
    if not (set_aside and set_aside.row_count):
        return NewlyQuarantined([], [])
    query = sql_file("tracking/layers/newly_set_aside.sql", set_aside=set_aside, quarantine=dataset.table(QUARANTINE))
    new = work.build("newly_set_aside", query)
    if not new.row_count:
        return NewlyQuarantined([], [])
    counts = work.rows(sql_file("tracking/layers/quarantine_counts.sql", records=new))
    return NewlyQuarantined([dataset.insert(QUARANTINE, new, constants=stamp(run))], counts)


def quarantined_in(systems: Systems, sources: Iterable[str]) -> Query:
    """Every record that was ever quarantined from these sides or mail feeds, the latest first."""
    return sql(
        "SELECT * FROM {{ quarantine }} WHERE source IN ({{ sources }}) ORDER BY quarantined_at DESC",
        quarantine=systems.report_dataset.table(QUARANTINE_VIEW),
        sources=join_with(", ", [fragment("{{ source }}", source=source) for source in sources]),
    )
