SELECT absent_from, COUNT(*) AS gaps FROM {looks} WHERE evidencia = 'eliminado' GROUP BY absent_from
