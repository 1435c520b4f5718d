-- A whole listing covers every date, so it needs no request to show that Syntage lacks an id.
-- An empty one is too likely a fault to close a gap.
WITH ours AS (
    SELECT rfc, id FROM {differences} WHERE NOT only_listed
    UNION DISTINCT
    SELECT rfc, id FROM {open_gaps} WHERE rfc IN (SELECT rfc FROM {layers/listing/comparable.sql})
)

SELECT rfc, id, TRUE AS deleted, CAST(NULL AS STRING) AS error
FROM (SELECT rfc, id FROM ours EXCEPT DISTINCT SELECT rfc, id FROM {layers/listing/comparable.sql})
