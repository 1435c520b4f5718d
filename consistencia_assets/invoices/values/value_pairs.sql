-- Each key's values in the source and in its newest copy. Of two copies that are as new, one that is right, or
-- else always the same.
SELECT
    source.rfc, source.clave, source.uuid, source.id, source.issuedat, source.load_dts, source.createdat,
    source.uuid_original, source.id_original, source.is_outside, source.due AND copy.due AS due, {paired}
FROM {source} AS source
JOIN {copies} AS copy USING ({key})
WHERE TRUE
QUALIFY ROW_NUMBER() OVER (PARTITION BY source.clave, source.rfc ORDER BY {newest}) = 1
