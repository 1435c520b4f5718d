-- The invoice that the pipeline delivered last, among those that were never a gap.
SELECT rfc, id, TRIM(id_original, @blanks) AS id_original, issuedat
FROM {logged}
WHERE
    rfc IS NOT NULL AND uuid IS NOT NULL AND id IS NOT NULL
    AND id NOT IN (SELECT id FROM {faltantes_avistamientos} WHERE id IS NOT NULL)
ORDER BY load_dts DESC, id
LIMIT 1
