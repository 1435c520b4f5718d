-- One row is a difference that a run of the layer published in the period.
-- The table is partitioned by `run_at`, so BigQuery reads only the period's days.
SELECT {{ columns }}
FROM {{ differences }}
WHERE
    comparison = {{ layer }}
    AND CAST(run_at AS TIMESTAMP) >= {{ period.lower }} AND CAST(run_at AS TIMESTAMP) < {{ period.end }}
