-- A row for each pair of uuid and RFC that the index lacks and that is old enough to have been pruned, which
-- means deleted from the index for its age. The index has a pair if it is `present`, or is a collision
-- (`in_own_index`).
-- Whether the index has really pruned it is decided for a whole class of such pairs. These three columns are the class:
--   own_index: the RFC if it has a dedicated index, or '' for the shared one.
--   hour: when the invoice was issued, in hours since 1970.
--   is_rewritten: the invoice is old, but its row reached the log at or after `pruned_before`. So even an index which
--     never had the older history should have been sent it.
SELECT
    uuid,
    rfc,
    {{ owner }} AS own_index,
    DIV(UNIX_MICROS(issuedat), 3600000000) AS hour,
    COALESCE(load_dts >= {{ pruned_before }}, FALSE) AS is_rewritten
FROM {{ located }}
WHERE NOT (present OR in_own_index) AND issuedat < {{ pruned_before }}
