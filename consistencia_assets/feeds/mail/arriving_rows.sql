-- One row for each wanted row that must be written: the copy lacks it, or has it with other values, twice, or marked as
-- deleted. A row that the copy has keeps its values in `other_columns`, which are the columns that are not declared.
-- The wanted rows are those that the copy should have. `is_asked_for` marks those of the files that this write covers:
-- the changed files in a load, and all the mailbox's files in a proof. `_hash` names a row's file, and `_row` its line.
SELECT *
FROM (
    SELECT
        wanted.*,
        {% for column in other_columns %}
        {{ column }},
        {% endfor %}
        stored._hash IS NOT NULL AS is_stored,
        COALESCE(is_live, FALSE) AS was_live,
        {{ differs }} AS differs,
        COUNT(*) OVER (PARTITION BY wanted._hash, wanted._row) AS copies,
        ROW_NUMBER() OVER (PARTITION BY wanted._hash, wanted._row ORDER BY is_live DESC) AS nth
    FROM {{ wanted_rows }} AS wanted
    LEFT JOIN {{ stored_rows }} AS stored ON stored._hash = wanted._hash AND stored._row = wanted._row
    WHERE is_asked_for
)
WHERE nth = 1 AND (differs OR copies > 1 OR NOT was_live)
