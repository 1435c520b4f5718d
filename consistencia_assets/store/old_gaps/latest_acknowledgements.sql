-- The last word on each gap and group. Of two rows of one request, the one that names its columns was added later.
SELECT *
FROM {acknowledgements}
WHERE TRUE
QUALIFY ROW_NUMBER() OVER (PARTITION BY layer, rfc, gap_id ORDER BY secuencia DESC, columnas_aceptadas IS NULL) = 1
