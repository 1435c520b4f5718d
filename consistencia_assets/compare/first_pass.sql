-- Groups the rows of both sides by key. Each row of the result has an `outcome`, and how many rows of each side had it:
--   suspect: one row for each key that does not plainly match. Only these rows keep the key's columns.
--   matched: one row for all the keys that each side has once, with equal values.
--   read: one row that counts each side afresh. It is in this query so that it sees the sides at the same moment.
--   any other word: one row for all the rows that a side set aside for that reason, such as `superseded`, which is an
--     event that a later one of its key has replaced.
-- A side's `rows` are all that was read of it, and `signed` has the same rows with their key and signature.
-- A `version`, which only some sides have, is a number that grows when the record changes.
-- `joined` is a faster query that takes the place of the grouping, if there is one. See first_pass_joined.sql.
WITH by_key AS (
    {% if joined %}
    SELECT * FROM {{ joined }}
    {% else %}
    SELECT
        {{ key.columns }},
        {% if sets_rows_aside %}
        set_aside,
        {% endif %}
        COUNT(in_source) AS source_rows,
        COUNT(*) - COUNT(in_source) AS target_rows,
        {% if has_versions %}
        MAX(source_version) AS source_version,
        MAX(target_version) AS target_version,
        {% endif %}
        MAX(source_signature) AS source_signature,
        MAX(target_signature) AS target_signature
    FROM (
        SELECT
            {{ key.columns }}, TRUE AS in_source, signature AS source_signature, NULL AS target_signature
            {% if sets_rows_aside %}, set_aside {% endif %}
            {% if has_versions %}, version AS source_version, NULL AS target_version {% endif %}
        FROM {{ source.signed }}
        UNION ALL
        SELECT
            {{ key.columns }}, NULL, NULL, signature
            {% if sets_rows_aside %}, set_aside {% endif %}
            {% if has_versions %}, NULL, version {% endif %}
        FROM {{ target.signed }}
    )
    GROUP BY {{ key.columns }} {% if sets_rows_aside %}, set_aside {% endif %}

    {% endif %}
),

outcomes AS (
    SELECT
        {{ key.columns }},
        source_rows,
        target_rows,
        CASE
            {% if sets_rows_aside %}
            WHEN set_aside IS NOT NULL THEN set_aside
            {% endif %}
            WHEN source_rows != 1 OR target_rows != 1 OR NOT {{ key.is_complete }} THEN 'suspect'
            {% if has_versions %}
            -- The target's version is older than the source's, or only the source has a version.
            WHEN COALESCE(target_version < source_version, source_version IS NOT NULL) THEN 'suspect'
            {% endif %}
            WHEN source_signature = target_signature THEN 'matched'
            ELSE 'suspect'
        END AS outcome
    FROM by_key
)

SELECT {{ key.columns }}, outcome, CAST(SUM(source_rows) AS INT64) AS source_rows, CAST(SUM(target_rows) AS INT64) AS target_rows
FROM (
    -- With their keys set to NULL, all the keys of an outcome other than `suspect` fall into one group.
    SELECT {% for column in key.parts %}IF(outcome = 'suspect', {{ column }}, NULL) AS {{ column }}, {% endfor %}
        outcome, source_rows, target_rows
    FROM outcomes
    UNION ALL
    SELECT {% for column in key.parts %}NULL, {% endfor %}
        'read', (SELECT COUNT(*) FROM {{ source.rows }}), (SELECT COUNT(*) FROM {{ target.rows }})
)
GROUP BY {{ key.columns }}, outcome
