"""The two views of gaps, and the work tables that every layer hands to them."""

from dataclasses import replace

from consistencia_assets.tracking.ledgers import SIGHTINGS
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Schema

_STATE = (
    c.LAYER,
    replace(c.RFC, description="The client's tax id, or a comparison's `group_by` value. Empty if it has none."),
    c.UUID,
    c.ID,
    Column("first_seen", "TIMESTAMP", "`run_at` of the run that opened the gap."),
    Column("last_seen", "TIMESTAMP", "`run_at` of the latest run that recorded it."),
    c.count("dias", "On how many Mexico City dates a run has seen it."),
    Column(
        "persistente",
        "BOOL",
        "Seen on PERSISTENCE_DAYS dates, for 20 hours a further date, or lost before both sinks.",
    ),
    c.count("intentos", "How many times it was sent to the pipeline."),
    Column("estado", "STRING", "abierto, en_reproceso, agotado or aceptado; once closed, resuelto or vencido."),
    c.ISSUEDAT,
    c.DIAGNOSTICO,
    Column("last_sent", "TIMESTAMP", "When it was last sent to the pipeline."),
    c.GAP_ID,
    c.CLAVE,
    c.TIPO,
    c.COLUMNAS,
    *c.ACKNOWLEDGEMENT,
)
_CLOSURE = (
    Column("closed_at", "TIMESTAMP", "When a look by id closed it. NULL while it is open."),
    Column("evidencia", "STRING", "What that look showed: encontrado, eliminado or vencido."),
)
PERSISTENT = Schema("faltantes_persistentes", _STATE, "A row per open gap, of any layer.", key=("gap_id",))
HISTORY = Schema("faltantes_historial", (*_STATE, *_CLOSURE), "A row per gap, open or closed.", key=("gap_id",))

OPEN_GAPS = Schema(
    "open_gaps",
    (
        *HISTORY.columns,
        c.LOAD_DTS,
        c.CREATEDAT,
        c.UUID_ORIGINAL,
        c.ID_ORIGINAL,
        Column("last_missed", "TIMESTAMP"),
        Column("arrival_due", "TIMESTAMP"),
        Column("persistence_due", "TIMESTAMP"),
        # Whether an acknowledgement of the gap itself has not ended, whichever columns it covers.
        Column("is_key_acknowledged", "BOOL"),
        c.COLUMNAS_ACEPTADAS,
    ),
)
_ADDED_BY_RECORDING = ("gap_id", "run_id", "run_at", "origen", "layer", "formato", "serie", "ronda", "dano_nuevo")
SIGHTED = Schema("sighted", tuple(column for column in SIGHTINGS.columns if column.name not in _ADDED_BY_RECORDING))
LOOKS = Schema("looks", (c.GAP_ID, Column("evidencia", "STRING")))
