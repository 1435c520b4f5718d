-- The published run's documents that are out of date or misplaced, in the shape of chosen gaps.
WITH anomalies AS (
    SELECT rfc, uuid, LOGICAL_OR(tipo = 'desactualizado') AS out_of_date
    FROM {published_anomalies}
    WHERE
        tipo IN ('desactualizado', 'indice_incorrecto')
        AND (@all_groups OR rfc IN UNNEST(@groups))
        -- One that also has a wrong value is sent as that gap.
        AND CONCAT(rfc, ' ', uuid) NOT IN (SELECT CONCAT(rfc, ' ', clave) FROM {tracking/gaps/states.sql} WHERE layer = 'ingestion')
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
        WHEN sent.is_on_its_way THEN 'on_their_way'
    END AS left_out,
    'anomaly' AS tipo,
    0 AS logged_rows
FROM {logged} AS logged
JOIN anomalies AS anomaly ON anomaly.rfc = logged.rfc AND anomaly.uuid = logged.uuid
LEFT JOIN {invoices/repair/sent_without_a_gap.sql} AS sent ON sent.rfc = logged.rfc AND sent.uuid = logged.uuid
WHERE logged.issuedat IS NOT NULL
QUALIFY ROW_NUMBER() OVER (
    PARTITION BY logged.rfc, logged.uuid ORDER BY logged.load_dts DESC, logged.issuedat DESC, logged.updatedat DESC
) = 1
