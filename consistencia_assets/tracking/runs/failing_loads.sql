-- The feeds whose latest load failed, with no load or proof that worked since.
SELECT layer
FROM {consistencia_ejecuciones}
WHERE mode = @load_mode OR (actual AND completo)
QUALIFY ROW_NUMBER() OVER (PARTITION BY layer ORDER BY recorded_at DESC) = 1 AND resultado = 'fallido'
