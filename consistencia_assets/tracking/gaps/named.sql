-- A row for each gap in `states` that a person has named for an acknowledgement, with the columns that it would cover.
-- A comparison's key must be as it is written. An invoice's uuid and id are stored folded (trimmed and in lower case).
SELECT gap_id, layer, rfc, clave, uuid, id, columnas AS columnas_aceptadas
FROM {{ states }}
{% if keys is not none %}
WHERE clave IN UNNEST({{ keys }}) OR uuid IN UNNEST({{ folded_keys }}) OR id IN UNNEST({{ folded_keys }})
{% endif %}
