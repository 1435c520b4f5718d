-- The rows of the model that the second look needs: those of the ids that are looked up or that have a row outside the
-- window (`beyond`), and those that lack a key, which go to the quarantine.
SELECT *
FROM {{ rows }}
WHERE
    id IN (
        SELECT id FROM {{ keys }}
        UNION ALL
        SELECT id FROM {{ beyond }}
        -- The snapshot has no row that lacks an RFC, yet such a row may be the second copy of an id that matches.
        UNION ALL
        SELECT id FROM {{ rows }} WHERE rfc IS NULL
    )
    OR id IS NULL
    OR rfc IS NULL
