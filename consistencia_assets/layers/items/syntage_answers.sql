-- A whole listing covers every date, so it needs no request to show that Syntage lacks an id.
-- An empty one is too likely a fault to show anything.
WITH ours AS (
    SELECT rfc, id FROM {differences} WHERE NOT only_listed
    UNION DISTINCT
    SELECT rfc, id FROM {open_gaps} WHERE rfc IN (SELECT rfc FROM {swept} WHERE estado = 'ok')
),

unlisted AS (
    SELECT rfc, id, rfc NOT IN (SELECT rfc FROM {layers/listing/comparable.sql}) AS is_empty
    FROM (SELECT rfc, id FROM ours EXCEPT DISTINCT SELECT rfc, id FROM {layers/listing/comparable.sql})
)

SELECT
    rfc,
    id,
    IF(is_empty, NULL, TRUE) AS deleted,
    IF(is_empty, 'The listing is empty, though this RFC is known to have had line items', NULL) AS error,
    is_empty AS contradicts_listing
FROM unlisted
