# The least roles of docs/reference/bigquery.md. Each grant adds one member, and leaves the others as they are.

resource "google_service_account" "job" {
  account_id   = "${var.name}-job"
  display_name = "Runs consistencia"
  depends_on   = [google_project_service.api]
}

resource "google_service_account" "scheduler" {
  account_id   = "${var.name}-scheduler"
  display_name = "Starts consistencia's jobs"
  depends_on   = [google_project_service.api]
}

locals {
  job_account = "serviceAccount:${google_service_account.job.email}"
  may_publish = var.allow_reprocess || module.declaration.repairs_unattended

  readable_datasets = {
    for dataset in distinct([for name in var.readable_datasets : strcontains(name, ".") ? name : "${var.project}.${name}"]) :
    dataset => regex("^(?P<project>.+)\\.(?P<name>[^.]+)$", dataset)
  }
  # A feed makes its table, and that of its position beside it.
  fed_datasets = {
    for dataset in distinct([for table in module.declaration.targets : { project = coalesce(table.project, var.project), name = table.dataset }]) :
    "${dataset.project}.${dataset.name}" => dataset
  }
  tables = distinct([for table in module.declaration.tables : merge(table, { project = coalesce(table.project, var.project) })])
  readable_tables = {
    for table in local.tables : "${table.project}.${table.dataset}.${table.name}" => table
    if !contains(keys(merge(local.readable_datasets, local.fed_datasets)), "${table.project}.${table.dataset}")
  }
}

resource "google_project_iam_member" "queries" {
  project = var.project
  role    = "roles/bigquery.jobUser"
  member  = local.job_account
}

resource "google_bigquery_table_iam_member" "read" {
  for_each   = local.readable_tables
  project    = each.value.project
  dataset_id = each.value.dataset
  table_id   = each.value.name
  role       = "roles/bigquery.dataViewer"
  member     = local.job_account
}

resource "google_bigquery_dataset_iam_member" "read" {
  for_each   = local.readable_datasets
  project    = each.value.project
  dataset_id = each.value.name
  role       = "roles/bigquery.dataViewer"
  member     = local.job_account
}

resource "google_bigquery_dataset_iam_member" "write" {
  for_each   = { report = data.google_bigquery_dataset.report.dataset_id, work = google_bigquery_dataset.work.dataset_id }
  dataset_id = each.value
  role       = "roles/bigquery.dataEditor"
  member     = local.job_account
}

resource "google_bigquery_dataset_iam_member" "feed" {
  # The report's has this grant already, and would lose it with its last feed.
  for_each   = { for name, dataset in local.fed_datasets : name => dataset if name != "${var.project}.${module.declaration.settings.REPORT_DATASET}" }
  project    = each.value.project
  dataset_id = each.value.name
  role       = "roles/bigquery.dataEditor"
  member     = local.job_account
}

resource "google_secret_manager_secret_iam_member" "setting" {
  for_each  = toset(values(var.secrets))
  secret_id = each.key
  role      = "roles/secretmanager.secretAccessor"
  member    = local.job_account
}

resource "google_secret_manager_secret_iam_member" "declaration" {
  secret_id = google_secret_manager_secret.declaration.secret_id
  role      = "roles/secretmanager.secretAccessor"
  member    = local.job_account
}

resource "google_pubsub_topic_iam_member" "reprocess" {
  count  = local.may_publish ? 1 : 0
  topic  = module.declaration.settings.PUBSUB_TOPIC
  role   = "roles/pubsub.publisher"
  member = local.job_account
}

resource "google_pubsub_subscription_iam_member" "reprocess" {
  count        = local.may_publish ? 1 : 0
  subscription = module.declaration.settings.PUBSUB_SUBSCRIPTION
  role         = "roles/pubsub.viewer"
  member       = local.job_account
}

# This role starts a job as it is, and cannot give it other arguments.
resource "google_cloud_run_v2_job_iam_member" "scheduler" {
  for_each = module.declaration.schedules
  name     = google_cloud_run_v2_job.layer[each.key].name
  location = var.region
  role     = "roles/run.invoker"
  member   = "serviceAccount:${google_service_account.scheduler.email}"
}
