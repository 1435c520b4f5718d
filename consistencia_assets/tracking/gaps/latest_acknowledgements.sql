-- A row for each gap and each group that was ever acknowledged: that of the last request about it, which may be an
-- undoing (`deshecho`). A request of format 2 can have two rows. The one that names its columns was added later to
-- complete the other (see format_2.py), so it wins.
SELECT *
FROM {{ acknowledgements }}
WHERE TRUE
QUALIFY ROW_NUMBER() OVER (PARTITION BY layer, rfc, gap_id ORDER BY secuencia DESC, columnas_aceptadas IS NULL) = 1
