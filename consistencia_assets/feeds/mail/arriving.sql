-- The wanted rows that the copy lacks, or has otherwise or twice. They keep their values in its other columns.
SELECT *
FROM (
    SELECT
        wanted.*{others},
        stored._hash IS NOT NULL AS is_stored,
        COALESCE(is_live, FALSE) AS was_live,
        {differs} AS differs,
        COUNT(*) OVER (PARTITION BY wanted._hash, wanted._row) AS copies,
        ROW_NUMBER() OVER (PARTITION BY wanted._hash, wanted._row ORDER BY is_live DESC) AS nth
    FROM {feeds/mail/wanted.sql} AS wanted
    LEFT JOIN {stored_rows} AS stored ON stored._hash = wanted._hash AND stored._row = wanted._row
    WHERE is_asked_for
)
WHERE nth = 1 AND (differs OR copies > 1 OR NOT was_live)
