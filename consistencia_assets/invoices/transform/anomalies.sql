-- An id counts under the log's RFC, or under the model's if the log's window lacks it. A duplicate is a gap too, so
-- each row has the columns of a sighting.
WITH modelled AS (SELECT * FROM {model_look} WHERE id IS NOT NULL AND rfc IS NOT NULL),

kinds AS (
    SELECT id, 'desactualizado' AS tipo FROM {verdicts} WHERE counts_in_source AND due AND is_unlike
    UNION ALL
    SELECT id, 'excedente' FROM {verdicts} WHERE is_surplus
    UNION ALL
    SELECT id, 'duplicado' FROM {model_look} WHERE id IS NOT NULL GROUP BY id HAVING COUNT(*) > 1 AND COUNT(rfc) > 0
),

candidates AS (
    SELECT id, rfc, uuid, issuedat, load_dts, 'log' AS side, FALSE AS is_outside
    FROM {log_snapshot}
    WHERE id IN (SELECT id FROM kinds) AND id NOT IN (SELECT id FROM {moved_out})
    UNION ALL
    SELECT id, rfc, uuid, issuedat, load_dts, 'log', TRUE FROM {latest} WHERE is_outside
    UNION ALL
    SELECT id, rfc, NULL, issuedat, NULL, 'model', NOT {in_window}
    FROM modelled
    WHERE {of_the_rfcs} AND ({in_window} OR @is_current)
)

SELECT
    owner.rfc, id AS clave, id, kinds.tipo, owner.is_outside, owner.uuid, owner.issuedat, owner.load_dts,
    CAST(NULL AS TIMESTAMP) AS createdat, 'gap' AS diagnostico, owner.uuid AS uuid_original, id AS id_original,
    CAST(NULL AS STRING) AS columnas
FROM kinds
JOIN candidates AS owner USING (id)
-- Only the log can show that the model is out of date.
WHERE owner.side = 'log' OR kinds.tipo != 'desactualizado'
QUALIFY ROW_NUMBER() OVER (PARTITION BY id, kinds.tipo ORDER BY owner.is_outside, owner.side, owner.rfc, owner.issuedat) = 1
