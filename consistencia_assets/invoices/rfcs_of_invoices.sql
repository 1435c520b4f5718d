-- A row for each RFC under which the log has an invoice whose uuid or id is one of `ids`.
SELECT DISTINCT rfc
FROM {{ log }}
WHERE rfc IS NOT NULL AND (uuid IN UNNEST({{ ids }}) OR id IN UNNEST({{ ids }}))
ORDER BY rfc
