"""Columns that mean the same in every table that has them. Their Spanish names are those that the users chose.

Each description is stored with the table, for its users. A column is `required` if our rows never have NULL in it,
which a `True` after the description also says.
"""

from consistencia_assets.warehouse.interface import Column


def count(name: str, description: str, *, required: bool = True) -> Column:
    """A column that holds a whole number."""
    return Column(name, "INT64", description, required)


RUN_ID = Column("run_id", "STRING", "The Dagster run that read the sources.", required=True)
RUN_AT = Column("run_at", "TIMESTAMP", "When the sources were read.", required=True)
MODE = Column("mode", "STRING", "The layer's current mode, or its backfill mode.", required=True)
LAYER = Column("layer", "STRING", "The layer, or the declared comparison.", required=True)
RFC = Column("rfc", "STRING", "The client's tax id, in lower case.", required=True)
UUID = Column("uuid", "STRING", "The invoice's tax id, in lower case.")
ID = Column("id", "STRING", "Syntage's id, in lower case.")
ISSUEDAT = Column("issuedat", "TIMESTAMP", "When the invoice was issued.")
UPDATEDAT = Column("updatedat", "TIMESTAMP", "When Syntage last changed it.")
LOAD_DTS = Column("load_dts", "TIMESTAMP", "When its latest row was written to the log.")
CREATEDAT = Column("createdat", "TIMESTAMP", "When Syntage created it, for what never reached the log.")
DIAGNOSTICO = Column(
    "diagnostico",
    "STRING",
    "`backfill_probable` if it is so new that it may still be loading, else `gap`. Both count.",
    required=True,
)
CLAVE = Column("clave", "STRING", "The key: the uuid for ingestion, the id for other layers, or a comparison's.", True)
UUID_ORIGINAL = Column("uuid_original", "STRING", "The uuid as its source spells it.")
ID_ORIGINAL = Column("id_original", "STRING", "The id as its source spells it.")
GAP_ID = Column("gap_id", "STRING", "The gap. An invoice that is lost again opens another.", required=True)
TIPO = Column("tipo", "STRING", "faltante, diferente, excedente or duplicado.")
COLUMNAS = Column(
    "columnas",
    "STRING",
    "For `diferente`, the columns that differ, between commas. In a name, a comma is %2C and % is %25.",
)
COLUMNAS_ACEPTADAS = Column("columnas_aceptadas", "STRING", "The gap's `columnas` when it was acknowledged.")
# The columns that say who acknowledged a gap, until when, and why.
ACKNOWLEDGEMENT = (
    Column("aceptado_por", "STRING", "Who acknowledged it."),
    Column("aceptado_hasta", "TIMESTAMP", "When the acknowledgement ends. NULL: never."),
    Column("motivo", "STRING", "Why it was acknowledged."),
)
