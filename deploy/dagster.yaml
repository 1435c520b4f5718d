# The instance of a deployment. Its history is in PostgreSQL.
storage:
  postgres:
    postgres_db:
      hostname:
        env: DAGSTER_POSTGRES_HOST
      port:
        env: DAGSTER_POSTGRES_PORT
      username: dagster
      password:
        env: DAGSTER_POSTGRES_PASSWORD
      db_name: dagster
      # The driver that dagster-postgres installs, which is not SQLAlchemy's default.
      scheme: postgresql+psycopg2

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
