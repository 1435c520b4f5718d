-- One row is one of the invoice `ids` that the log has, with the number of its rows there. A row of the log that lacks
-- a uuid or an RFC is not counted, since no run could compare it.
SELECT id, COUNT(*) AS logged_rows
FROM {{ log }}
WHERE id IN UNNEST({{ ids }}) AND uuid IS NOT NULL AND rfc IS NOT NULL
GROUP BY id
