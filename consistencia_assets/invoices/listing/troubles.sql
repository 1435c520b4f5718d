-- The RFCs that turn out not to be comparable, now that their surplus candidates have been asked for.
SELECT rfc, MIN(error) AS error
FROM (
    SELECT rfc, CONCAT(CAST(COUNT(*) AS STRING), ' ids of the warehouse are not in the listing: too many to confirm') AS error
    FROM {unlisted}
    GROUP BY rfc
    HAVING COUNT(*) > @most_surplus
    UNION ALL
    SELECT answer.rfc, answer.error
    FROM {syntage_answers} AS answer
    LEFT JOIN {unlisted} AS candidate ON candidate.rfc = answer.rfc AND candidate.id = answer.id
    WHERE answer.error IS NOT NULL AND (candidate.id IS NOT NULL OR answer.contradicts_listing)
)
GROUP BY rfc
