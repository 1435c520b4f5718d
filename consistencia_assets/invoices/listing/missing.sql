-- A row for each id that Syntage listed and that the warehouse has at no date, with the columns that its gap needs.
-- `troubles` has the RFCs whose listing could not be confirmed. They have no exact result, and so no findings.
SELECT
    listed.rfc,
    listed.id AS clave,
    listed.uuid,
    listed.id,
    listed.issuedat,
    CAST(NULL AS TIMESTAMP) AS load_dts,
    listed.createdat,
    listed.is_outside,
    -- A record that Syntage has only just created is probably still being loaded.
    IF(listed.createdat >= {{ scope.settled_before }}, 'backfill_probable', 'gap') AS diagnostico,
    listed.uuid_original,
    TRIM(listed.id_original, {{ blanks }}) AS id_original
FROM {{ listed }} AS listed
JOIN {{ verdicts }} AS verdict ON verdict.rfc = listed.rfc AND verdict.id = listed.id
WHERE verdict.is_missing AND listed.rfc NOT IN (SELECT rfc FROM {{ troubles }})
-- Syntage may have listed an id twice, if it changed between two listings.
QUALIFY ROW_NUMBER() OVER (PARTITION BY listed.rfc, listed.id ORDER BY listed.is_outside, listed.issuedat DESC, listed.uuid) = 1
