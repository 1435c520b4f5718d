"""The ledgers: the append-only tables that all layers share, and in which all the product's state is kept.

They never expire, because the state of an open gap is worked out from all its rows. Each column's description is
stored with the table, and is shown in Dagster. `systems.report_dataset.table(RUNS)` gives a ledger's table for a query.

| ledger | has a row for |
|---|---|
| SIGHTINGS | each time that a gap opened, changed, or was seen again after a run that did not see it |
| ROUNDS | each run that saw the same gaps as the run before it, and each of those gaps that it did not see after all |
| CLOSURES | each gap that a lookup showed to be over |
| ATTEMPTS, CANARIES | each message that was sent to repair a record, or to test that repairs arrive |
| QUARANTINE | each record that cannot be compared |
| RUNS | each run of a layer, however it ended |
| ACKNOWLEDGEMENTS | each gap or group that a person accepted, and each undoing of that |
| ALERTS | each change to what has been reported about a layer or a job |

In the descriptions, a "pass" is one round of repair messages, and an "anomaly" is a record that is in the copy but out
of date or misplaced. A "series" is a layer's runs of one kind, such as its daily runs. A "look" is a lookup of gaps
outside a run, a "spot check" is a run of named RFCs, and to "certify" a window is to prove all of it. Some tables'
names begin with `faltantes` (missing), but they hold gaps of every kind.
"""

from contextlib import AbstractContextManager
from dataclasses import replace

from consistencia_assets.core.locks import file_lock
from consistencia_assets.core.settings import RUN_TIME_LIMIT
from consistencia_assets.systems.context import Systems
from consistencia_assets.warehouse import columns as c
from consistencia_assets.warehouse.interface import Column, Schema

_SERIE = Column(
    "serie", "STRING", "The runs that follow on from each other: their mode, and the RFC if they named RFCs.", True
)
_RONDA = c.count(
    "ronda", "Counts the layer's runs and lookups that stored something about gaps, whatever the clock said."
)
_DIA = Column("dia", "DATE", "The run's date in the project's `timezone`. NULL in a row from before 0.3.0.")

SIGHTINGS = Schema(
    "faltantes_avistamientos",
    (
        c.GAP_ID,
        c.RUN_ID,
        c.RUN_AT,
        Column("origen", "STRING", "`run`, or `look` for a lookup by key outside a run.", required=True),
        c.LAYER,
        c.RFC,
        c.CLAVE,
        c.UUID,
        c.ID,
        c.ISSUEDAT,
        c.LOAD_DTS,
        c.CREATEDAT,
        c.DIAGNOSTICO,
        c.UUID_ORIGINAL,
        c.ID_ORIGINAL,
        replace(c.TIPO, description=f"{c.TIPO.description} NULL means faltante."),
        c.COLUMNAS,
        Column("formato", "INT64", "3. NULL in a row from before 0.3.0, when dates alone made a gap persistent."),
        replace(_SERIE, required=False, description=f"{_SERIE.description} NULL for a look, and before 0.3.0."),
        replace(_RONDA, required=False),
        Column("dano_nuevo", "BOOL", "Whether the gap was acknowledged, and now differs in a further column."),
        _DIA,
    ),
    "A row per gap and time that it opened, changed or came back into sight. Before 0.3.0, each time that it was seen.",
    key=("gap_id", "run_id"),
    partitioned_by="run_at",
    clustered_by=("layer", "rfc"),
)
ROUNDS = Schema(
    "faltantes_rondas",
    (
        *(c.RUN_ID, c.RUN_AT, c.LAYER, _SERIE, _RONDA),
        Column("gap_id", "STRING", "NULL in the run's own row. Else a gap that the series has stopped seeing."),
        _DIA,
    ),
    "A row per run that saw again the gaps that its series saw last, and a row per gap of those that it did not see.",
    key=("run_id", "layer", "serie", "gap_id"),
    partitioned_by="run_at",
    clustered_by=("layer",),
)
CLOSURES = Schema(
    "faltantes_cierres",
    (
        c.GAP_ID,
        c.RUN_ID,
        c.RUN_AT,
        c.LAYER,
        c.RFC,
        c.CLAVE,
        Column(
            "evidencia",
            "STRING",
            "What a lookup by key showed: `encontrado` in the copy, `eliminado` from its source,"
            " or `vencido`: past the index's retention, or under a former key.",
            required=True,
        ),
    ),
    "A row per closed gap: the evidence that closed it.",
    key=("gap_id",),
    partitioned_by="run_at",
    clustered_by=("layer", "rfc"),
)
ATTEMPTS = Schema(
    "invoices_reprocess_attempts",
    (
        Column("gap_id", "STRING", "The gap. NULL for an anomaly, which is no gap."),
        c.RUN_ID,
        Column("sent_at", "TIMESTAMP", "When Pub/Sub took the message. Sent is not repaired.", required=True),
        Column("tag", "STRING", "The pass, such as `rp0727b`.", required=True),
        Column("webhook_uuid", "STRING", "The message's mark, which the pipeline writes to the log.", True),
        Column("automatico", "BOOL", "Whether the sensor's job or `tick` sent it.", required=True),
        c.LAYER,
        c.RFC,
        c.UUID,
        c.ID,
    ),
    "A row per message sent to the pipeline.",
    key=("webhook_uuid",),
    partitioned_by="sent_at",
    clustered_by=("layer", "rfc"),
)
CANARIES = replace(
    ATTEMPTS,
    name="invoices_reprocess_canaries",
    description="A row per message sent to test the pipeline. It becomes an attempt once its pass goes ahead.",
)
QUARANTINE = Schema(
    "invoices_consistency_quarantine",
    (
        c.RUN_ID,
        c.RUN_AT,
        c.MODE,
        Column("source", "STRING", "Where the record is: log, index, syntage, model or items.", True),
        Column("error", "STRING", "Which keys it lacks.", required=True),
        Column("record", "STRING", "Its key columns, as JSON.", required=True),
    ),
    "A row per record that cannot be compared, from the first run that met it.",
    key=("source", "record"),
    partitioned_by="run_at",
    clustered_by=("source",),
)
RUNS = Schema(
    "consistencia_ejecuciones",
    (
        c.RUN_ID,
        c.RUN_AT,
        c.LAYER,
        c.MODE,
        Column("actual", "BOOL", "False for a backfill, a spot check or a feed's load.", required=True),
        Column("window_lower", "TIMESTAMP", "Start of the window, included."),
        Column("window_end", "TIMESTAMP", "End of the window, excluded."),
        Column("resultado", "STRING", "completo, incompleto, repetido (no new report row), cargado or fallido.", True),
        Column("completo", "BOOL", "Whether it certifies its window. A repeated run may.", required=True),
        Column("report_run_id", "STRING", "The run whose report rows stand for it. NULL if it failed."),
        Column("answered", "STRING", "The systems that answered, separated by commas.", required=True),
        Column("failed_system", "STRING", "The system that failed, if one did."),
        Column("error", "STRING", "Why it failed, or is incomplete."),
        Column("details", "STRING", "As JSON: newly quarantined records, RFCs not compared, and remedies.", True),
        Column("recorded_at", "TIMESTAMP", "When the row was made, by the machine's own clock.", required=True),
    ),
    "A row per run and layer, however it ended. Health, the views and the alerts all read it.",
    key=("run_id", "layer", "resultado"),
    partitioned_by="run_at",
    clustered_by=("layer",),
)
ACKNOWLEDGEMENTS = Schema(
    "faltantes_aceptaciones",
    (
        c.count("secuencia", "Counts the requests. For a gap or a client, the row with the greatest counts."),
        Column("aceptado_en", "TIMESTAMP", "When it was asked for.", required=True),
        c.LAYER,
        c.RFC,
        Column("gap_id", "STRING", "The gap. NULL: every gap of the RFC, later ones too."),
        replace(c.CLAVE, required=False),
        *c.ACKNOWLEDGEMENT,
        Column("deshecho", "BOOL", "Whether it undoes the acknowledgement before it.", required=True),
        c.COLUMNAS_ACEPTADAS,
    ),
    "A row per gap or client that someone acknowledged, or took back.",
    key=("secuencia", "layer", "rfc", "gap_id", "columnas_aceptadas"),
    partitioned_by="aceptado_en",
)
ALERTS = Schema(
    "consistencia_alertas",
    (
        Column("subject", "STRING", "The layer, comparison or job that it is about.", required=True),
        c.count("secuencia", "Counts the subject's rows. The greatest is current, and of two equal ones the later."),
        Column("recorded_at", "TIMESTAMP", "When the row was made, by the machine's own clock.", required=True),
        Column("title", "STRING", "The message's title. NULL if only the state changed."),
        Column("body", "STRING", "The message's text."),
        Column("state", "STRING", "As JSON: all that was reported of it, and deliveries to try again.", True),
    ),
    "A row per alert and subject, so that no run or daemon says it again.",
    key=("subject", "secuencia", "recorded_at"),
    partitioned_by="recorded_at",
    clustered_by=("subject",),
)

# They are created in this order. So if the last one exists, all of them do.
LEDGERS = (RUNS, ALERTS, QUARANTINE, CANARIES, ATTEMPTS, CLOSURES, ACKNOWLEDGEMENTS, ROUNDS, SIGHTINGS)


def ledger_lock(systems: Systems) -> AbstractContextManager[None]:
    """The lock to hold from reading the ledgers until appending to them, so that no two processes add the same row."""
    return file_lock(systems.settings.consistencia_home, "ledgers", wait=RUN_TIME_LIMIT)
