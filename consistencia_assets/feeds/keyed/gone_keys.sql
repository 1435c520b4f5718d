-- One row for each key that is live in the copy, and that was looked up in the source and not found there.
-- The key comes in three forms: in the copy's types (c0, c1…), in the engine's form (k0, k1…), and as one text.
-- `staged` has the rows that the source returned.
SELECT *, {{ record_key }} AS record_key
FROM (
    SELECT DISTINCT {{ stored_key }}, {{ engine_key }}
    FROM {{ stored }} AS stored
    JOIN {{ looked_up }} AS looked_up ON {{ stored_has_the_key }}
    WHERE stored.is_live AND NOT EXISTS (SELECT 1 FROM {{ staged }} AS staged WHERE {{ staged_has_the_key }})
)
