-- Only `vencido` rests on the clock, so only it is void when the clock was ahead.
SELECT * FROM {faltantes_cierres} WHERE evidencia != 'vencido' OR run_at <= {warehouse/latest_plausible.sql}
