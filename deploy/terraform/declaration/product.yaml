# What Terraform must know of the product. test_terraform.py holds each value equal to the product's own.
timezone: America/Mexico_City
layer_schedules:
  ingestion: "0 4 * * *"
  source: "30 6 * * *"
  transform: "0 8 * * *"
  items: null
repairable_layers: [ingestion, source]
comparison_schedule: "0 5 * * *"
feed_schedule: "0 5 * * *"
feed_cycle: {every: 15m, pause: 0s}
run_time_limit_seconds: 7200
work_table_life_seconds: 86400

defaults:
  LOG_TABLE: syntage.invoices
  MODEL_TABLE: advanced_analytics.invoices
  ITEMS_TABLE: syntage.items
  REPORT_DATASET: report
  PUBSUB_TOPIC: invoices-api-prod
  PUBSUB_SUBSCRIPTION: invoices-api-subscription

secret_settings: [ALERT_URLS, ELK_API_KEY, ELK_HOST, ELK_PASSWORD, HEARTBEAT_URL, SYNTAGE_API_KEY]

# Beside those of `defaults`.
plain_settings:
  - ALERT_MIN
  - ALERT_REMIND_DAYS
  - BQ_MAX_BYTES_BILLED
  - COMPARE_COLUMNS
  - DAGSTER_URL
  - ELK_INDICES
  - ELK_RETENTION_DAYS
  - ELK_USERNAME
  - MIN_FREE_DISK
  - MODEL_ASSET_KEY
  - MODEL_LAG_HOURS
  - PERSISTENCE_DAYS
  - REPORT_RETENTION_DAYS
  - REPROCESS_APPLY
  - REPROCESS_ATTEMPTS
  - REPROCESS_MAX
  - SETTLE_BUFFER_HOURS
  - SOURCE_METHOD
  - SOURCE_SETTLE_BUFFER_HOURS
  - SYNTAGE_RATE_LIMIT
  - SYNTAGE_ROUTE
  - SYNTAGE_URL
  - WINDOW_DAYS
