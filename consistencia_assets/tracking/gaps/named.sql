-- A row for each gap in `states` that a person has named for an acknowledgement, or for every gap if `keys` is none.
-- `columnas_aceptadas` (accepted columns) is the gap's wrong columns now, which the acknowledgement would cover.
-- A comparison's key must match one of `keys` exactly. An invoice's uuid and id are stored trimmed and in lower case,
-- and `folded_keys` has what the person typed in that form.
SELECT gap_id, layer, rfc, clave, uuid, id, columnas AS columnas_aceptadas
FROM {{ states }}
{% if keys is not none %}
WHERE clave IN UNNEST({{ keys }}) OR uuid IN UNNEST({{ folded_keys }}) OR id IN UNNEST({{ folded_keys }})
{% endif %}
