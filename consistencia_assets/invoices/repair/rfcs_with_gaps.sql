SELECT DISTINCT rfc FROM {faltantes_avistamientos} WHERE rfc IN UNNEST(@groups)
