-- Every key of either side. It is a suspect unless it plainly matches: once on each side, with signatures alike. A
-- source row with no signature is not judged by its values.
SELECT
    {grouped_by},
    source_rows,
    target_rows,
    source_rows != 1 OR target_rows != 1 OR COALESCE({unlike}, expected IS NOT NULL) OR NOT {has_key} AS is_suspect
FROM (
    SELECT
        {grouped_by},
        COUNT(in_source) AS source_rows,
        COUNT(*) - COUNT(in_source) AS target_rows,
        MAX(expected) AS expected,
        MAX(found) AS found
    FROM (
        SELECT {grouped_by}, TRUE AS in_source, signature AS expected, NULL AS found FROM {source}
        UNION ALL
        SELECT {grouped_by}, NULL, NULL, signature FROM {target}
    )
    GROUP BY {grouped_by}
)
