"""The columns of the two views of gaps, and of the work tables that pass between a layer and the ledgers of gaps."""

from dataclasses import replace

from consistencia_assets.tracking.ledgers import SIGHTINGS
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Schema

# The columns that both views have. `dias` is days, `intentos` is attempts, and `diagnostico` says whether a write in
# progress may explain the gap.
_STATE = (
    c.LAYER,
    replace(c.RFC, description="The client's tax id, or a comparison's `group_by` value. Empty if it has none."),
    c.UUID,
    c.ID,
    Column("first_seen", "TIMESTAMP", "`run_at` of the run that opened the gap."),
    Column("last_seen", "TIMESTAMP", "`run_at` of the latest run that recorded it."),
    c.count("dias", "On how many dates, in the project's `timezone`, a run has seen it."),
    Column(
        "persistente",
        "BOOL",
        "Whether it was seen on PERSISTENCE_DAYS dates, over 20 hours for each date after the first, or is a loss of"
        " Syntage's that no write in progress explains.",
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
    Column("closed_at", "TIMESTAMP", "When a lookup by key closed it. NULL while it is open."),
    Column("evidencia", "STRING", "What that lookup showed: encontrado, eliminado or vencido."),
)
# Despite its name, this view has every open gap. Its column `persistente` says which ones are persistent.
PERSISTENT = Schema("faltantes_persistentes", _STATE, "A row per open gap, of any layer.", key=("gap_id",))
HISTORY = Schema("faltantes_historial", (*_STATE, *_CLOSURE), "A row per gap, open or closed.", key=("gap_id",))

# A row for each open gap, which a run or a repair is given to look up. states.sql works out each column.
OPEN_GAPS = Schema(
    "open_gaps",
    (
        *HISTORY.columns,
        c.LOAD_DTS,
        c.CREATEDAT,
        c.UUID_ORIGINAL,
        c.ID_ORIGINAL,
        # The last time that a run or a lookup found the key still missing or wrong.
        Column("last_missed", "TIMESTAMP"),
        # The time by which the last repair should have arrived.
        Column("arrival_due", "TIMESTAMP"),
        # A run must see the gap at this time or later for it to be persistent.
        Column("persistence_due", "TIMESTAMP"),
        # Whether the gap has an acknowledgement of its own, and not of its group, that has not ended. It stays true if
        # the gap has since come to differ in a column beyond those that were acknowledged (`columnas_aceptadas`).
        Column("is_key_acknowledged", "BOOL"),
        c.COLUMNAS_ACEPTADAS,
    ),
)
# The columns of a sighting that recording.py fills in, and that a layer therefore does not give.
_ADDED_BY_RECORDING = (
    *("gap_id", "run_id", "run_at", "dia", "origen", "layer"),
    *("formato", "serie", "ronda", "dano_nuevo"),
)
# A row for each key that a run found missing or wrong.
SEEN_GAPS = Schema("seen_gaps", tuple(column for column in SIGHTINGS.columns if column.name not in _ADDED_BY_RECORDING))
# A row for each open gap that was looked up by key. `evidencia` says why the gap closes, or is NULL if it stays open.
GAP_EVIDENCE = Schema("gap_evidence", (c.GAP_ID, Column("evidencia", "STRING")))
