SELECT
    listed.rfc,
    listed.id AS clave,
    listed.uuid,
    listed.id,
    listed.issuedat,
    CAST(NULL AS TIMESTAMP) AS load_dts,
    listed.createdat,
    listed.is_outside,
    IF(listed.createdat >= @settled_before, 'backfill_probable', 'gap') AS diagnostico,
    listed.uuid_original,
    TRIM(listed.id_original, @blanks) AS id_original
FROM {invoices/listing/comparable.sql} AS listed
JOIN {verdicts} AS verdict ON verdict.rfc = listed.rfc AND verdict.id = listed.id
WHERE verdict.is_missing AND listed.rfc NOT IN (SELECT rfc FROM {troubles})
QUALIFY ROW_NUMBER() OVER (PARTITION BY listed.rfc, listed.id ORDER BY listed.is_outside, listed.issuedat DESC, listed.uuid) = 1
