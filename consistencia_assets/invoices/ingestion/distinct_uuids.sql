-- One row, with two columns of the summary: the distinct uuids that are missing in the window, and those in the index.
-- Both are exact. Their names end in _aprox because the users' earlier job estimated them, and their dashboards use them.
-- `repeated_uuids` has each uuid that several of the `documents` have, and their number.
SELECT
    (SELECT COUNT(DISTINCT uuid) FROM {{ missing }} WHERE NOT is_outside) AS faltantes_uuid_aprox,
    (SELECT COUNT(*) FROM {{ documents }})
    - (SELECT CAST(COALESCE(SUM(target_rows - 1), 0) AS INT64) FROM {{ repeated_uuids }}) AS elk_distinct_uuid_aprox
