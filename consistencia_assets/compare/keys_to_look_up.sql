-- A row for each key that gets a second look: the suspects of the first pass, and the keys of open gaps.
-- The three flags say what the first pass saw of the key. They are all false for a gap that is no suspect.
-- A suspect with NULL in its key is left out, because no side can be asked for it.
SELECT
    {{ key.columns }},
    MAX(source_rows) > 0 AS seen_in_source,
    MAX(target_rows) > 0 AS seen_in_target,
    MAX(target_rows) > 1 AS repeated_in_target
FROM (
    {% if suspects %}
    SELECT {{ key.columns }}, source_rows, target_rows FROM {{ suspects }} WHERE {{ key.is_complete }}
    {% endif %}
    {% if suspects and gaps %}
    UNION ALL
    {% endif %}
    {% if gaps %}
    SELECT {{ key.columns }}, 0 AS source_rows, 0 AS target_rows FROM {{ gaps }}
    {% endif %}
)
GROUP BY {{ key.columns }}
