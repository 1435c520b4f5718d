# Cloud Run jobs for the layers, comparisons and feeds of consistencia.yaml, and for `tick`.
# docs/how-to/deploy.md says how to apply it.

terraform {
  required_version = ">= 1.9"

  required_providers {
    google = {
      source  = "registry.terraform.io/hashicorp/google"
      version = "~> 7.0"
    }
  }
}

provider "google" {
  project = var.project
  region  = var.region
}

locals {
  declaration = file(var.declaration)
}

module "declaration" {
  source        = "./declaration"
  text          = local.declaration
  settings      = var.settings
  secret_names  = keys(var.secrets)
  tick_schedule = var.tick_schedule
}

resource "google_project_service" "api" {
  for_each           = toset(["bigquery", "cloudscheduler", "iam", "run", "secretmanager"])
  service            = "${each.key}.googleapis.com"
  disable_on_destroy = false
}

# The file is no secret, but that is how Cloud Run mounts one. So the text that gave the schedules is what a job reads.
resource "google_secret_manager_secret" "declaration" {
  secret_id = "${var.name}-declaration"

  replication {
    user_managed {
      replicas {
        location = var.region
      }
    }
  }

  depends_on = [google_project_service.api]
}

resource "google_secret_manager_secret_version" "declaration" {
  secret = google_secret_manager_secret.declaration.id
  # A secret cannot be empty.
  secret_data = coalesce(local.declaration, "\n")
  # A job that is starting may still want the version before.
  deletion_policy = "ABANDON"

  lifecycle {
    create_before_destroy = true
  }
}

# It holds the ledgers, so it is not Terraform's to create or destroy.
data "google_bigquery_dataset" "report" {
  dataset_id = module.declaration.settings.REPORT_DATASET
}

resource "google_bigquery_dataset" "work" {
  dataset_id                  = "${module.declaration.settings.REPORT_DATASET}_work"
  description                 = "The work tables of consistencia's runs."
  location                    = data.google_bigquery_dataset.report.location
  default_table_expiration_ms = module.declaration.product.work_table_life_seconds * 1000
}
