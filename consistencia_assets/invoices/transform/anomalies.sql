-- A row for each id and each finding about it other than a loss. Its `tipo` is desactualizado (the model has an older
-- version), excedente (the log lacks the id) or duplicado (the model has it twice). A duplicate is also followed as a
-- gap, so each row has all the columns that a gap needs.
-- A verdict `counts_in_source` if both the first pass and the second look saw the id in the log's window.
WITH kinds AS (
    SELECT id, 'desactualizado' AS tipo FROM {{ verdicts }} WHERE counts_in_source AND due AND is_outdated
    UNION ALL
    SELECT id, 'excedente' FROM {{ verdicts }} WHERE is_surplus
    UNION ALL
    SELECT id, 'duplicado' FROM {{ model_rows }} WHERE id IS NOT NULL GROUP BY id HAVING COUNT(*) > 1 AND COUNT(rfc) > 0
),

-- The rows from which a finding can take its RFC and its dates. An id that has none of these is outside the run.
-- `moved_out` has the ids that a later row took out of the window, and `latest` the log's latest row of each id. There,
-- `is_outside` marks a recent write, which the run counts as seen although it is outside the window.
owners AS (
    SELECT id, rfc, uuid, issuedat, load_dts, 'log' AS side, FALSE AS is_outside
    FROM {{ log_snapshot }}
    WHERE id IN (SELECT id FROM kinds) AND id NOT IN (SELECT id FROM {{ moved_out }})
    UNION ALL
    SELECT id, rfc, uuid, issuedat, load_dts, 'log', TRUE FROM {{ latest }} WHERE is_outside
    UNION ALL
    SELECT id, rfc, NULL, issuedat, NULL, 'model', NOT {{ scope.is_in_window }}
    FROM {{ model_rows }}
    WHERE
        id IS NOT NULL AND rfc IS NOT NULL AND {{ scope.is_wanted_rfc }}
        {% if not scope.run.is_current %}
        AND {{ scope.is_in_window }}
        {% endif %}
)

SELECT
    owner.rfc, id AS clave, id, kinds.tipo, owner.is_outside, owner.uuid, owner.issuedat, owner.load_dts,
    CAST(NULL AS TIMESTAMP) AS createdat, 'gap' AS diagnostico, owner.uuid AS uuid_original, id AS id_original,
    CAST(NULL AS STRING) AS columnas
FROM kinds
JOIN owners AS owner USING (id)
-- Only the log can show that the model is out of date.
WHERE owner.side = 'log' OR kinds.tipo != 'desactualizado'
-- A row in the window is preferred to one outside it, and then the log's row to the model's.
QUALIFY ROW_NUMBER() OVER (PARTITION BY id, kinds.tipo ORDER BY owner.is_outside, owner.side, owner.rfc, owner.issuedat) = 1
