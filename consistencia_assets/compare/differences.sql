-- A row for each key and column whose values differ between the source and the target:
--   position, column_name: the column's place among those that are compared, counted from 0, and its name.
--   expected, found: the source's and the target's value, as text.
--   unsure: the values may still be equal in a way that only Python can judge, as two texts of one JSON value are.
-- A row of `pairs` has one key's values on both sides, as expected0, found0 and so on. `tests` has the SQL that
-- compares each column. Each pair gets an array with an entry for each column, which is NULL where the
-- values are equal. The name is found by ORDINAL, because some versions of sqlglot count a computed OFFSET from 1.
SELECT {{ key.columns }}, entry.position, {{ column_names }}[ORDINAL(entry.position + 1)] AS column_name,
    entry.unsure, entry.expected, entry.found
FROM (
    SELECT
        {{ key.columns }},
        [
            -- This entry is always NULL. It gives the array its type when no column is compared.
            IF(FALSE, STRUCT(0 AS position, FALSE AS unsure, '' AS expected, '' AS found), NULL)
            {% for test in tests %}
            , IF({{ test.differs }}, STRUCT(
                {{ test.position }} AS position,
                {% if test.is_unsure %}{{ test.is_unsure }}{% else %}FALSE{% endif %} AS unsure,
                CAST(expected{{ test.position }} AS STRING) AS expected,
                CAST(found{{ test.position }} AS STRING) AS found
            ), NULL)
            {% endfor %}
        ] AS entries
    FROM {{ pairs }}
) AS pairs
CROSS JOIN UNNEST(pairs.entries) AS entry
WHERE entry.position IS NOT NULL
