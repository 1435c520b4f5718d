SELECT
    listed.rfc,
    listed.id AS clave,
    listed.uuid,
    listed.id,
    listed.issuedat,
    CAST(NULL AS TIMESTAMP) AS load_dts,
    listed.createdat,
    IF(listed.createdat >= @settled_before, 'backfill_probable', 'gap') AS diagnostico,
    listed.uuid_original,
    TRIM(listed.id_original, @blanks) AS id_original
FROM {layers/listing/comparable.sql} AS listed
JOIN {differences} AS candidate ON candidate.rfc = listed.rfc AND candidate.id = listed.id
WHERE
    listed.rfc IN (SELECT rfc FROM {states} WHERE estado = 'ok')
    AND NOT EXISTS (SELECT 1 FROM {arrived} AS late WHERE late.rfc = listed.rfc AND late.id = listed.id)
QUALIFY ROW_NUMBER() OVER (PARTITION BY listed.rfc, listed.id ORDER BY listed.issuedat DESC, listed.uuid) = 1
