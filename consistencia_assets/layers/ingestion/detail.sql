-- `bq_uuid` comes from the snapshot and its parts from the verdicts, so a pair that was judged
-- twice, or not at all, shows as counts that do not add up.
WITH tallies AS (
    SELECT rfc, 'logged' AS kind, pairs AS n FROM {side_counts}
    UNION ALL
    SELECT rfc, 'documents', documents FROM {side_counts}
    UNION ALL
    SELECT rfc, 'moved_out', COUNT(*) FROM {moved_out} GROUP BY rfc
    UNION ALL
    SELECT rfc, 'in_doubt', COUNT(*)
    FROM {suspects} AS pair
    WHERE
        in_doubt
        AND NOT EXISTS (SELECT 1 FROM {moved_out} AS gone WHERE gone.uuid = pair.uuid AND gone.rfc = pair.rfc)
    GROUP BY rfc
    UNION ALL
    SELECT rfc, verdict, COUNT(*) FROM {verdicts} WHERE gap_id IS NULL GROUP BY rfc, verdict
    UNION ALL
    SELECT rfc, tipo, COUNT(*) FROM {anomalies} GROUP BY rfc, tipo
),

counts AS (
    SELECT
        rfc,
        MAX(IF(kind = 'logged', n, 0)) - MAX(IF(kind = 'moved_out', n, 0)) AS bq_uuid,
        MAX(IF(kind = 'documents', n, 0)) AS elk_count,
        MAX(IF(kind = 'in_doubt', n, 0)) - MAX(IF(kind = 'presente', n, 0)) AS not_present,
        MAX(IF(kind = 'colision_otro_rfc', n, 0)) AS colision_otro_rfc,
        MAX(IF(kind = 'podado', n, 0)) AS podados,
        MAX(IF(kind = 'faltante', n, 0)) AS faltantes,
        MAX(IF(kind = 'excedente', n, 0)) AS excedente,
        MAX(IF(kind = 'desactualizado', n, 0)) AS desactualizados,
        MAX(IF(kind = 'duplicado', n, 0)) AS duplicados,
        MAX(IF(kind = 'indice_incorrecto', n, 0)) AS indice_incorrecto
    FROM tallies
    GROUP BY rfc
)

SELECT * EXCEPT (not_present), bq_uuid - not_present AS presentes, faltantes = 0 AND excedente = 0 AS cuadra
FROM counts
WHERE bq_uuid != 0 OR elk_count != 0
