-- Up to when each RFC's writes have been judged. Before 0.3.0 a run had no `escritos_hasta`.
SELECT detail.rfc, MAX(COALESCE(run.escritos_hasta, run.window_end)) AS judged_until
FROM {published_detail} AS detail
JOIN {published_summary} AS run ON run.run_id = detail.run_id
WHERE detail.estado = 'ok' AND run.mode = @mode AND run.run_at <= {store/latest_plausible.sql}
GROUP BY detail.rfc
