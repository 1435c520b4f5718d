-- A row for each gap and each group that was ever acknowledged: the one with the highest serial number
-- (`secuencia`), which may be an undoing (`deshecho`). An acknowledgement of format 2 can have two rows of one number.
-- The one that names its columns (`columnas_aceptadas`) was added by format_2.py to complete the other, so it wins.
SELECT *
FROM {{ acknowledgements }}
WHERE TRUE
QUALIFY ROW_NUMBER() OVER (PARTITION BY layer, rfc, gap_id ORDER BY secuencia DESC, columnas_aceptadas IS NULL) = 1
