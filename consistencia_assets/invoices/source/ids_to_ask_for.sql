-- A row for each invoice to ask Syntage for by its id, which costs a request. These are the surplus candidates, and the
-- open gaps that are not in this run's listing. `rfc_was_listed` says that the invoice's RFC was listed completely.
-- A surplus candidate is an id that the log has in the window and that the listing lacks. A gap `has_arrived` if it is
-- of a missing invoice that the log has now. `swept` has a row for each RFC, which says how its listing ended.
WITH few_candidates AS (
    SELECT rfc, id, TRIM(logged.id_original, {{ blanks }}) AS id_original
    FROM {{ candidates }} AS candidate
    JOIN {{ latest }} AS logged USING (id, rfc)
    WHERE TRUE
    -- An RFC with more candidates than this is reported as an error instead.
    QUALIFY COUNT(*) OVER (PARTITION BY rfc) <= {{ most_candidates }}
),

wanted AS (
    SELECT rfc, id_original
    FROM few_candidates
    -- The listing may have a candidate after all, under another RFC or without its uuid.
    WHERE id NOT IN (SELECT id FROM {{ listed }} WHERE id IN (SELECT id FROM few_candidates))
    UNION ALL
    (
        SELECT rfc, id_original
        FROM {{ gaps }}
        -- A gap that has arrived is known to be in the log, so it is asked for only to compare its values. Even that is
        -- needless for the `answered_rfcs`, whose values were fetched just before, by listing the dates of such gaps.
        WHERE NOT has_arrived OR ({{ compares_values }} AND rfc NOT IN UNNEST({{ answered_rfcs }}))
        -- Of a great many gaps, each run asks for a different thousand, starting with those that the log has received.
        ORDER BY has_arrived DESC, MD5(CONCAT(gap_id, {{ run_id }}))
        LIMIT 1000
    )
)

SELECT DISTINCT rfc, id_original, rfc IN (SELECT rfc FROM {{ swept }} WHERE estado = 'ok') AS rfc_was_listed
FROM wanted
