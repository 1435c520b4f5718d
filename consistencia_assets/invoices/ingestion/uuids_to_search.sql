-- Each uuid to search the index for, in every form in which the log or an open gap has written it.
-- They are sorted because the index finds neighbouring terms several times as fast.
SELECT uuid_original FROM {{ log_rows }} WHERE uuid IS NOT NULL
UNION DISTINCT
SELECT uuid_original FROM {{ open_gaps }}
ORDER BY uuid_original
