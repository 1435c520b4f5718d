SELECT subject, state
FROM {consistencia_alertas}
WHERE TRUE
QUALIFY ROW_NUMBER() OVER (PARTITION BY subject ORDER BY secuencia DESC, recorded_at DESC) = 1
