-- A row for each row that one layer has published to one table of its report, with the types that we declare.
-- If `run_id` is given, only that run's rows. Its `run_at` is tested too, so that BigQuery reads one partition.
SELECT {{ columns }}
FROM {{ table }}
WHERE {{ is_own_row }}
{% if run_id %}
    AND CAST(run_at AS TIMESTAMP) = {{ run_at }} AND run_id = {{ run_id }}
{% endif %}
