-- A row for each suspect that the index's snapshot shows to be a collision: the pair has no document in the window, and
-- its RFC's own index, which has room for one document of each uuid, has the uuid under another RFC.
-- A pair with an open gap is left out, because only a lookup can close a gap.
SELECT DISTINCT pair.uuid, pair.rfc
FROM (
    SELECT uuid, rfc FROM {{ keys }} WHERE seen_in_source AND NOT seen_in_target
    EXCEPT DISTINCT
    SELECT uuid, rfc FROM {{ open_gaps }}
) AS pair
JOIN {{ index_snapshot }} AS document ON document.uuid = pair.uuid
JOIN {{ own_indices }} AS own ON own.rfc = pair.rfc AND own.index_name = document.index_name
WHERE own.ids_are_uuids AND document.rfc IS NOT NULL
