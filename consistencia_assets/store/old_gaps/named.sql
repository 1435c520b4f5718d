-- The open gaps that an acknowledgement is about. A comparison's key is as it is written, and an invoice's is folded.
SELECT gap_id, layer, rfc, clave, uuid, id, columnas AS columnas_aceptadas
FROM {tracking/gaps/states.sql}
WHERE
    layer IN UNNEST(@layers)
    AND (@all_groups OR rfc IN UNNEST(@groups))
    AND (@all_keys OR clave IN UNNEST(@keys) OR uuid IN UNNEST(@folded_keys) OR id IN UNNEST(@folded_keys))
