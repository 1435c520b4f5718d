-- One layer's part of the view consistencia_por_rfc: a row for each RFC of its latest current run.
-- `detail` has a row for each run and RFC, and `states` is the view consistencia_estado, which names that run.
-- A layer is stale when it is overdue for a complete run. Its counts are then NULL, so that a dashboard does not show
-- old counts as present ones.
SELECT
    state.layer,
    state.run_at,
    state.stale,
    detail.rfc
    {% for count in counts %}
    , IF(state.stale, NULL, detail.{{ count }}) AS {{ count }}
    {% endfor %}
FROM {{ detail }} AS detail
JOIN {{ states }} AS state ON state.run_id = detail.run_id AND state.layer = {{ layer }}
