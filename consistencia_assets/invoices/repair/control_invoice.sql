-- At most one row: the invoice that the pipeline wrote to the log last, among those that were never a gap. The pipeline
-- is known to be able to deliver it, so a repair can ask for it again to test whether the pipeline is running.
SELECT rfc, id, TRIM(id_original, {{ blanks }}) AS id_original, issuedat
FROM {{ log }}
WHERE
    rfc IS NOT NULL AND uuid IS NOT NULL AND id IS NOT NULL
    AND id NOT IN (SELECT id FROM {{ sightings }} WHERE id IS NOT NULL)
ORDER BY load_dts DESC, id
LIMIT 1
