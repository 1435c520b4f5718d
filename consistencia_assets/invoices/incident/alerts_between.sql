SELECT recorded_at, state
FROM {consistencia_alertas}
WHERE subject = @layer AND recorded_at >= @failed_at AND recorded_at < @ended_at
ORDER BY recorded_at
