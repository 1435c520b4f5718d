-- One row is a change in the state of a layer's alerts between two times by the machine's clock, the earliest first.
-- `state` is JSON, and says what had been alerted by then and which deliveries were still waiting.
SELECT recorded_at, state
FROM {{ alerts }}
WHERE subject = {{ layer }} AND recorded_at >= {{ start }} AND recorded_at < {{ end }}
ORDER BY recorded_at
