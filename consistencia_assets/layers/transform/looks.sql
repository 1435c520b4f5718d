SELECT gap.gap_id, IF(found.id IS NULL, NULL, 'encontrado') AS evidencia
FROM {gaps_not_seen} AS gap
LEFT JOIN (
    SELECT DISTINCT id
    FROM {layers/transform/model_rows.sql}
    WHERE rfc IS NOT NULL AND id IN (SELECT id FROM {gaps_not_seen})
) AS found ON found.id = gap.id
