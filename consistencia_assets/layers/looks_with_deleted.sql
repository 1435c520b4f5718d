SELECT gap_id, IF(gap_id IN (SELECT gap_id FROM {unexplained}), 'eliminado', evidencia) AS evidencia FROM {looks}
