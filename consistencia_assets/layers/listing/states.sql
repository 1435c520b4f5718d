-- Each RFC's state, now that its surplus candidates are known and have been asked for.
WITH troubles AS (
    SELECT rfc, error FROM {swept} WHERE error IS NOT NULL
    UNION ALL
    SELECT rfc, CONCAT(CAST(COUNT(*) AS STRING), ' ids of the warehouse are not in the listing: too many to confirm')
    FROM {differences}
    WHERE NOT only_listed
    GROUP BY rfc
    HAVING COUNT(*) > @most_surplus
    UNION ALL
    SELECT answer.rfc, answer.error
    FROM {syntage_answers} AS answer
    LEFT JOIN {differences} AS candidate ON candidate.rfc = answer.rfc AND candidate.id = answer.id
    WHERE answer.error IS NOT NULL AND (candidate.id IS NOT NULL OR answer.contradicts_listing)
)

SELECT swept.rfc, IF(trouble.error IS NULL, swept.estado, 'error') AS estado, swept.metodo, trouble.error
FROM {swept} AS swept
LEFT JOIN (SELECT rfc, MIN(error) AS error FROM troubles GROUP BY rfc) AS trouble ON trouble.rfc = swept.rfc
