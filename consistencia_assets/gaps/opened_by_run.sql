-- By RFC, the gaps that this run opened and that no load in progress explains.
SELECT rfc, COUNT(*) AS nuevos
FROM {faltantes_avistamientos} AS sighting
WHERE
    run_at = @run_at AND run_id = @run_id AND diagnostico = 'gap'
    AND NOT EXISTS (
        SELECT 1
        FROM {faltantes_avistamientos} AS other
        WHERE other.gap_id = sighting.gap_id AND other.run_id != @run_id
    )
GROUP BY rfc
ORDER BY nuevos DESC, rfc
