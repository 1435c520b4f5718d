SELECT gap_id FROM {gaps/closures.sql} WHERE gap_id IN UNNEST(@gap_ids) AND evidencia = 'encontrado'
