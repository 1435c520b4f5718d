-- A row for each key of either side, with the columns of `by_key` in first_pass.sql.
-- It is for a source that has each key once. `repeated` has the keys that the target has more than once, each with its
-- number of `target_rows`. If any other key is on one side twice and on the other at all, that other row is counted
-- twice, so the rows do not add up and the run stops.
WITH repeated AS (SELECT * FROM {{ repeated }}),

target AS (
    SELECT {{ key.columns }}, 1 AS target_rows, signature {% if has_versions %}, version {% endif %}
    FROM {{ target }} AS signed
    LEFT JOIN repeated USING ({{ key.columns }})
    WHERE repeated.target_rows IS NULL
    UNION ALL
    SELECT {{ key.columns }}, target_rows, NULL {% if has_versions %}, NULL {% endif %}
    FROM repeated
)

SELECT
    {{ key.columns }},
    COALESCE(source_rows, 0) AS source_rows,
    COALESCE(target_rows, 0) AS target_rows,
    {% if has_versions %}
    source.version AS source_version,
    target.version AS target_version,
    {% endif %}
    source.signature AS source_signature,
    target.signature AS target_signature
FROM (SELECT *, 1 AS source_rows FROM {{ source }}) AS source
FULL JOIN target USING ({{ key.columns }})
