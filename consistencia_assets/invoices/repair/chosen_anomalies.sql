-- The published run's documents that are out of date or misplaced, in the shape of chosen gaps.
WITH anomalies AS (
    SELECT rfc, uuid, LOGICAL_OR(tipo = 'desactualizado') AS out_of_date
    FROM {published_anomalies}
    WHERE
        tipo IN ('desactualizado', 'indice_incorrecto')
        AND (@all_groups OR rfc IN UNNEST(@groups))
    GROUP BY rfc, uuid
),

sent AS (
    SELECT
        rfc, uuid, COUNT(*) AS intentos, MAX(sent_at) AS last_sent, LOGICAL_OR(LOWER(tag) = LOWER(@tag)) AS tagged
    FROM {invoices_reprocess_attempts}
    WHERE gap_id IS NULL
    GROUP BY rfc, uuid
)

SELECT
    CAST(NULL AS STRING) AS gap_id,
    'ingestion' AS layer,
    logged.rfc,
    logged.uuid,
    logged.id,
    logged.uuid_original,
    TRIM(logged.id_original, @blanks) AS id_original,
    @published_at AS found_at,
    COALESCE(sent.intentos, 0) AS intentos,
    IF(anomaly.out_of_date, logged.updatedat, NULL) AS updatedat,
    CASE
        WHEN logged.id IS NULL THEN 'without_id'
        WHEN logged.load_dts < @written_since THEN 'written_earlier'
        WHEN TIMESTAMP_ADD(sent.last_sent, INTERVAL @settle_seconds SECOND) > @now AND (@tag = '' OR sent.tagged)
            THEN 'on_their_way'
    END AS left_out
FROM {logged} AS logged
JOIN anomalies AS anomaly ON anomaly.rfc = logged.rfc AND anomaly.uuid = logged.uuid
LEFT JOIN sent ON sent.rfc = logged.rfc AND sent.uuid = logged.uuid
WHERE logged.issuedat IS NOT NULL
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY logged.rfc, logged.uuid ORDER BY logged.load_dts DESC, logged.issuedat DESC, logged.updatedat DESC
) = 1
