-- Every key of either side, except those that plainly match: once on each, with signatures alike. A source
-- row with no signature is not judged by its values. Only suspects get a second look.
WITH keys AS (
    SELECT
        {key},
        COUNT(in_source) AS source_rows,
        COUNT(*) - COUNT(in_source) AS target_rows,
        MAX(expected) AS expected,
        MAX(found) AS found
    FROM (
        SELECT {key}, TRUE AS in_source, signature AS expected, NULL AS found FROM {source}
        UNION ALL
        SELECT {key}, NULL, NULL, signature FROM {target}
    )
    GROUP BY {key}
)

SELECT {key}, source_rows, target_rows
FROM keys
WHERE source_rows != 1 OR target_rows != 1 OR COALESCE({unlike}, expected IS NOT NULL) OR NOT {has_key}
