-- The rows of the model that the second look needs: those of the ids in `keys` and in `beyond`, and those that lack an
-- id or an RFC, which go to the quarantine.
-- `beyond` has the ids with a row outside the window that is looked up or may be a duplicate. `rows` has the model's
-- rows in the window, and on the days of those rows.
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
