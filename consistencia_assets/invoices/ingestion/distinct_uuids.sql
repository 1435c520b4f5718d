-- One row, with two columns of the summary: the distinct uuids that are missing in the window, and those in the index.
-- Both are exact. Their names end in _aprox because the users' earlier job estimated them, and their dashboards use them.
SELECT
    (SELECT COUNT(DISTINCT uuid) FROM {{ missing }} WHERE NOT is_outside) AS faltantes_uuid_aprox,
    (SELECT COUNT(DISTINCT uuid) FROM {{ documents }}) AS elk_distinct_uuid_aprox
