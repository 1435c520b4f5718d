-- A row for each RFC that was listed but still has no exact result, with the reason in `error`.
-- Either it has more than `most` surplus candidates, or asking Syntage about one of them failed, or an answer showed
-- that the listing was wrong. A failed request about an open gap is no such reason, since that gap just stays open.
-- A surplus candidate is an id that the warehouse has in the window and that the listing lacks.
SELECT rfc, MIN(error) AS error
FROM (
    SELECT rfc, CONCAT(CAST(COUNT(*) AS STRING), ' ids of the warehouse are not in the listing: too many to confirm') AS error
    FROM {{ candidates }}
    GROUP BY rfc
    HAVING COUNT(*) > {{ most }}
    UNION ALL
    SELECT answer.rfc, answer.error
    FROM {{ answers }} AS answer
    LEFT JOIN {{ candidates }} AS candidate ON candidate.rfc = answer.rfc AND candidate.id = answer.id
    WHERE answer.error IS NOT NULL AND (candidate.id IS NOT NULL OR answer.contradicts_listing)
)
GROUP BY rfc
