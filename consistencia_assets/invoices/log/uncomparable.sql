-- The log's rows that lack a key or a date, with their keys as they were written.
-- Every layer selects these same columns, so that a row is quarantined only once, whichever layer meets it first.
SELECT uuid_original AS uuid, id_original AS id, rfc_original AS rfc, issuedat, load_dts
FROM {{ lookup }}
WHERE {{ is_set_aside }} AND {{ is_wanted }}
