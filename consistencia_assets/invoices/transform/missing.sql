SELECT
    rfc, id AS clave, uuid, id, issuedat, load_dts, CAST(NULL AS TIMESTAMP) AS createdat,
    'gap' AS diagnostico, uuid AS uuid_original, id AS id_original, is_outside
FROM {latest}
WHERE id IN (SELECT id FROM {verdicts} WHERE is_missing)
