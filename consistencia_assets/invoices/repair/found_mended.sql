SELECT gap_id FROM {tracking/gaps/closures.sql} WHERE gap_id IN UNNEST(@gap_ids) AND evidencia = 'encontrado'
