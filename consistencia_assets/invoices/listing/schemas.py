"""The work tables and the report of a layer that lists Syntage, which source and items both do.

To sweep is to list every RFC at Syntage. A listing of an RFC's records that cannot be proved complete is made again,
under a new serial number.
"""

from dataclasses import replace

from consistencia_assets.invoices.report import CUADRA, DIFERENTES, InvoiceReport, outside_columns
from consistencia_assets.invoices.syntage.sweep import LISTED
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Schema

_ESTADO = Column("estado", "STRING", "ok, no_encontrado (Syntage does not know the RFC) or error.", True)
_METODO = Column("metodo", "STRING", "`ids`, or `conteo` if equal counts spared it a listing.", True)
_ERROR = Column("error", "STRING", "Why it could not be compared, with Syntage's request id.")
_ESCRITOS_DESDE = Column(
    "escritos_desde",
    "TIMESTAMP",
    "Its invoices outside the window are listed if written since then. 1970: all of them.",
)

RFCS = Schema(
    "rfcs",
    (
        c.RFC,
        c.count("bq_count", "Its ids in the warehouse's snapshot."),
        Column("paths", "STRING", "Where Syntage lists it, separated by spaces. Empty if it does not."),
        _ESCRITOS_DESDE,
    ),
    "A row per RFC to sweep: the warehouse's and Syntage's together, so that a client who never arrived is seen.",
)
SYNTAGE_SNAPSHOT = replace(
    LISTED, name="syntage_snapshot", description="A row for each record in each of Syntage's listings."
)
# The snapshot of the copy: a row for each id that the warehouse has.
WAREHOUSE_IDS = Schema("warehouse_ids", (c.RFC, c.ID, c.UUID))
# A row for each RFC that was to be listed, which says how that ended.
SWEPT = Schema("swept", (c.RFC, _ESTADO, _METODO, _ERROR, _ESCRITOS_DESDE))
# The serial numbers of the listings that were proved complete. Syntage's snapshot has the records of the others too.
COMPLETE_LISTINGS = Schema("complete_listings", (Column("listing", "INT64"),))


def listing_report(layer: str, prefix: str, renamed_totals: dict[str, str], *, windowed: bool) -> InvoiceReport:
    """The report of a layer that lists Syntage.

    Its tables' names start with `prefix`. `renamed_totals` has the counts of the detail whose sums have another name in
    the summary. A layer that is not `windowed` compares a complete history, and no values.
    """
    return InvoiceReport(
        layer=layer,
        prefix=prefix,
        compared_by="id",
        detail_columns=(
            c.count("bq_count", "Ids that the warehouse has."),
            c.count("syntage_count", "Ids that Syntage has, where it could be compared.", required=False),
            c.count("faltantes", "Ids of Syntage that the warehouse has at no date.", required=False),
            c.count("excedente", "Ids of the warehouse that Syntage has at no date.", required=False),
            replace(CUADRA, required=False),
            _ESTADO,
            _METODO,
            _ERROR,
            *((DIFERENTES, *outside_columns("faltantes", "diferentes"), _ESCRITOS_DESDE) if windowed else ()),
        ),
        missing_columns=(c.ID, c.UUID, c.ISSUEDAT),
        anomaly_columns=(c.ID, c.UUID),
        expected="syntage_count",
        in_copy="bq_count",
        renamed_totals=renamed_totals,
        summary_columns=(c.count("rfcs_no_comparables", "RFCs in no_encontrado or error."),),
        windowed=windowed,
    )
