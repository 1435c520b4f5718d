"""The snapshot of Syntage: which RFCs to list, what was listed, and how the listing of each RFC ended.

A listing reads some of an RFC's records from the first page to the last, and has a serial number. One that cannot be
proved complete is made again. The sweep is all the listings of a run. A `Taxpayer` is an RFC to list, on which the
sweep records how its listings ended.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime

from consistencia_assets.core.progress import Progress
from consistencia_assets.core.window import Window
from consistencia_assets.invoices.listing.schemas import COMPLETE_LISTINGS, RFCS, SWEPT, SYNTAGE_SNAPSHOT
from consistencia_assets.invoices.syntage.sweep import Sweep, Taxpayer
from consistencia_assets.warehouse.interface import Query, Row, Schema, WorkTable
from consistencia_assets.warehouse.sql import sql, sql_file
from consistencia_assets.warehouse.work import WorkArea


@dataclass(frozen=True)
class SyntageSnapshot:
    # A row for each record in each listing that was made, including the listings that turned out to be incomplete.
    records: WorkTable
    # The serial numbers of the listings that were proved complete.
    complete_listings: WorkTable
    # A row for each RFC, which says whether and how it could be listed.
    swept: WorkTable
    # The window of the listed invoices. It is None for line items, which have no date.
    window: Window | None

    @classmethod
    def reopen(cls, work: WorkArea, window: Window | None) -> "SyntageSnapshot":
        """The tables that `store_sweep` left in the run's first step."""
        records, complete, swept = (work.reopen(schema.name) for schema in (SYNTAGE_SNAPSHOT, COMPLETE_LISTINGS, SWEPT))
        return cls(records, complete, swept, window)

    @classmethod
    def empty(cls, work: WorkArea, records: Schema, window: Window | None) -> "SyntageSnapshot":
        """A snapshot that lists nothing, for a lookup of open gaps outside a run."""
        return cls(work.load(records, []), work.load(COMPLETE_LISTINGS, []), work.load(SWEPT, []), window)

    @property
    def listed(self) -> Query:
        """The records of the complete listings, with their keys as they are compared."""
        path = "invoices/listing/listed.sql"
        return sql_file(path, records=self.records, complete_listings=self.complete_listings, window=self.window)

    @property
    def comparable(self) -> Query:
        """The listed records that have every key which is needed."""
        return sql("SELECT * FROM {{ listed }} WHERE is_comparable", listed=self.listed)

    @property
    def uncomparable(self) -> Query:
        """The other listed records, as they go to the quarantine."""
        template = (
            "SELECT uuid_original AS uuid, id_original AS id, rfc, issuedat FROM {{ listed }} WHERE NOT is_comparable"
        )
        return sql(template, listed=self.listed)


def count_ids_by_rfc(work: WorkArea, warehouse_ids: WorkTable) -> dict[str, int]:
    query = sql("SELECT rfc, COUNT(*) AS ids FROM {{ ids }} GROUP BY rfc", ids=warehouse_ids).named("warehouse_counts")
    return {row["rfc"]: row["ids"] for row in work.rows(query)}


def store_rfcs(
    work: WorkArea,
    rfcs: Iterable[str],
    ids_in_warehouse: Mapping[str, int],
    paths: Mapping[str, list[str]],
    written_since: Mapping[str, datetime],
) -> WorkTable:
    """Stores the RFCs to list in the work table RFCS. Each of the three mappings is by RFC, and may lack some.

    `paths` are the URL paths of an RFC's records. Its invoices outside the window are listed too if Syntage wrote them
    since `written_since`.
    """
    rows = [
        {
            "rfc": rfc,
            "bq_count": ids_in_warehouse.get(rfc, 0),
            "paths": " ".join(paths.get(rfc, ())),
            "escritos_desde": written_since.get(rfc),
        }
        for rfc in rfcs
    ]
    return work.load_rows(RFCS, rows)


def store_sweep(work: WorkArea, sweep: Sweep, taxpayers: Sequence[Taxpayer], progress: Progress) -> WorkTable:
    """Lists the taxpayers at Syntage, and stores the tables of a `SyntageSnapshot`. Returns that of the records."""
    # This table is dropped first and stored last, so that a snapshot which was cut short cannot be reopened.
    work.drop(SWEPT.name)
    records = work.load(replace(sweep.schema, name=SYNTAGE_SNAPSHOT.name), sweep.pages(taxpayers, progress))
    complete = [number for taxpayer in taxpayers if not taxpayer.error for number in taxpayer.complete_listings]
    work.load_rows(COMPLETE_LISTINGS, [{"listing": number} for number in complete])
    store_outcomes(work, taxpayers)
    return records


def store_outcomes(work: WorkArea, taxpayers: Sequence[Taxpayer]) -> WorkTable:
    """Stores how the listing of each taxpayer ended, as SWEPT. The run has a result for exactly these RFCs."""
    return work.load_rows(SWEPT, [_outcome(taxpayer) for taxpayer in taxpayers])


def _outcome(taxpayer: Taxpayer) -> Row:
    """The taxpayer's row of SWEPT.

    Its `estado` is `no_encontrado` if Syntage does not know the RFC. Its `metodo` is `conteo` if the RFC was only
    counted, and `ids` if it was listed.
    """
    if taxpayer.error:
        state = "error"
    elif taxpayer.known:
        state = "ok"
    else:
        state = "no_encontrado"
    return {
        "rfc": taxpayer.rfc,
        "estado": state,
        "metodo": "conteo" if taxpayer.only_counted else "ids",
        "error": taxpayer.error,
        "escritos_desde": taxpayer.written_since,
    }
