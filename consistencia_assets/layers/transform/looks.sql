SELECT gap.gap_id, IF(found.id IS NULL, NULL, 'encontrado') AS evidencia
FROM {open_gaps} AS gap
LEFT JOIN (
    SELECT DISTINCT id
    FROM {layers/transform/model_rows.sql}
    WHERE rfc IS NOT NULL AND id IN (SELECT id FROM {open_gaps})
) AS found ON found.id = gap.id
