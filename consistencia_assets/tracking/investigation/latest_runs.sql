-- One row is a layer, with the time of its latest current run (`actual`) up to `until`. A run that only repeated an
-- earlier one does not count, since it published no rows: its `report_run_id` is the earlier run's.
SELECT layer, MAX(run_at) AS run_at
FROM {{ runs }}
WHERE layer IN UNNEST({{ layers }}) AND actual AND report_run_id = run_id AND run_at <= {{ until }}
GROUP BY layer
