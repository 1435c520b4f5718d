-- The counts of the detail that are not numbers of findings. Each row has an RFC, the `name` of a count, and a number
-- `n` to add to it. `bq_uuid` counts the log's pairs, `elk_count` the documents, `colision_otro_rfc` the collisions,
-- `podados` the pairs that the index has pruned for their age, and `fuera_de_ventana` the pairs that are judged outside
-- the window (`is_outside`).
-- `presentes` starts as every pair of the snapshot, and loses one for each pair that the second look found absent. Each
-- of those is counted again as missing, pruned or a collision. So a pair that is counted under two of these, or under
-- none, shows as counts that do not add up to `bq_uuid`.
-- `located` says whether the index has a pair (`present`), and whether the RFC's own index has the invoice under any
-- RFC (`in_own_index`). `counts_in_source` says that the first pass saw the pair in the log, and that the run
-- still covers it. `sure_collisions` has the collisions that were not looked up, if there are any.
WITH in_snapshot AS (SELECT rfc, COUNT(*) AS n FROM {{ log_snapshot }} GROUP BY rfc),

absent AS (
    SELECT rfc, uuid, in_own_index, is_outside
    FROM {{ verdicts }} AS verdict
    JOIN {{ located }} AS located USING (uuid, rfc)
    WHERE counts_in_source AND NOT present
)

SELECT rfc, name, n FROM in_snapshot CROSS JOIN UNNEST(['bq_uuid', 'presentes']) AS name
UNION ALL
SELECT rfc, 'elk_count', COUNT(*) FROM {{ documents }} GROUP BY rfc
UNION ALL
-- A later row of the log has taken these pairs out of the window.
SELECT rfc, name, -COUNT(*) FROM {{ moved_out }} CROSS JOIN UNNEST(['bq_uuid', 'presentes']) AS name GROUP BY rfc, name
UNION ALL
SELECT rfc, 'presentes', -COUNT(*) FROM absent WHERE NOT is_outside GROUP BY rfc
UNION ALL
SELECT rfc, 'colision_otro_rfc', COUNT(*) FROM absent WHERE in_own_index AND NOT is_outside GROUP BY rfc
UNION ALL
{% if sure_collisions %}
SELECT rfc, name, IF(name = 'presentes', -COUNT(*), COUNT(*))
FROM (SELECT uuid, rfc FROM {{ sure_collisions }} EXCEPT DISTINCT SELECT uuid, rfc FROM {{ moved_out }}) AS collision
CROSS JOIN UNNEST(['colision_otro_rfc', 'presentes']) AS name
GROUP BY rfc, name
UNION ALL
{% endif %}
SELECT rfc, IF(is_outside, 'podados_fuera_de_ventana', 'podados') AS name, COUNT(*)
FROM absent
JOIN {{ pruned }} AS pruned USING (uuid, rfc)
GROUP BY rfc, name
UNION ALL
SELECT rfc, 'fuera_de_ventana', COUNT(*) FROM {{ located }} WHERE is_outside GROUP BY rfc
