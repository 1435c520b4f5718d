-- The open gaps that were last seen at or after `since`, each with its key in the columns k0, k1 and so on.
-- The ledger keeps a key as one text in `clave`, which is a JSON array if the key has several columns. `parts` has the
-- position and the type of each column. A gap whose text does not fit those types is left out.
-- `since` is when the comparison's declared key columns last changed, and `last_missed` is when a gap was last seen.
-- The `clave` of a gap that was last seen before that change is made of the old columns, so it names no row now.
SELECT *
FROM (
    SELECT
        *
        {% for position, type in parts %}
        {% if parts | length == 1 %}
        , SAFE_CAST(clave AS {{ type }}) AS k0
        {% else %}
        , SAFE_CAST(IF(STARTS_WITH(clave, '["'), JSON_VALUE(clave, '$[{{ position }}]'), NULL) AS {{ type }}) AS k{{ position }}
        {% endif %}
        {% endfor %}
    FROM {{ open_gaps }}
    WHERE last_missed >= {{ since }}
)
WHERE {{ key.is_complete }}
