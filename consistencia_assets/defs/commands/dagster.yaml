# The settings of the Dagster instance that consistencia keeps in its home.
# consistencia rewrites this file. To keep your own changes to it, delete the first line.
telemetry:
  enabled: false
nux:
  enabled: false

# Without this, each run prints all of its events as DEBUG lines. They are stored either way.
python_logs:
  python_log_level: INFO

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
