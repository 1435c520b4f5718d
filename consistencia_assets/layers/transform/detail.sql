WITH tallies AS (
    SELECT rfc, IF(due, 'due', 'not_due') AS kind, CAST(SUM(n) AS INT64) AS n
    FROM (SELECT rfc, due, 1 AS n FROM {log_snapshot} UNION ALL SELECT rfc, due, -1 FROM {moved_out})
    GROUP BY rfc, kind
    UNION ALL
    SELECT rfc, 'modelled', COUNT(*)
    FROM {model_snapshot}
    WHERE in_window AND (@all_rfcs OR rfc IN UNNEST(@rfcs))
    GROUP BY rfc
    UNION ALL
    SELECT rfc, 'faltante', COUNT(*) FROM {missing} GROUP BY rfc
    UNION ALL
    SELECT rfc, tipo, COUNT(*) FROM {anomalies} GROUP BY rfc, tipo
)

SELECT
    rfc,
    MAX(IF(kind = 'due', n, 0)) AS bq_count,
    MAX(IF(kind = 'modelled', n, 0)) AS model_count,
    MAX(IF(kind = 'not_due', n, 0)) AS pendientes,
    MAX(IF(kind = 'faltante', n, 0)) AS faltantes,
    MAX(IF(kind = 'excedente', n, 0)) AS excedente,
    MAX(IF(kind = 'desactualizado', n, 0)) AS desactualizados,
    MAX(IF(kind = 'duplicado', n, 0)) AS duplicados,
    MAX(IF(kind IN ('faltante', 'excedente'), n, 0)) = 0 AS cuadra
FROM tallies
WHERE n != 0
GROUP BY rfc
