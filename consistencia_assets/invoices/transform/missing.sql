-- A row for each id that has had time to reach the model, and that the model has at no date. The columns are those
-- that its gap needs, and come from `latest`, the log's latest row of each id. `clave` names the invoice in a gap.
-- `diagnostico` is always 'gap', a real loss, since an id that may still be loading is not due.
SELECT
    rfc, id AS clave, uuid, id, issuedat, load_dts, CAST(NULL AS TIMESTAMP) AS createdat,
    'gap' AS diagnostico, uuid AS uuid_original, id AS id_original, is_outside
FROM {{ latest }}
WHERE id IN (SELECT id FROM {{ verdicts }} WHERE is_missing)
