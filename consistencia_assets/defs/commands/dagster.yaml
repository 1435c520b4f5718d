# The settings of the Dagster instance that consistencia keeps in its home.
telemetry:
  enabled: false
nux:
  enabled: false

run_monitoring:
  enabled: true
  max_runtime_seconds: 7200
  poll_interval_seconds: 30

retention:
  sensor:
    purge_after_days:
      skipped: 2
      failure: 30
      success: 90
