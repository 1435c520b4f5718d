locals {
  # Cloud Run takes no _, no - at the end, and no name as long as a comparison's may be.
  full_names = { for name in keys(module.declaration.jobs) : name => "${var.name}-${replace(name, "_", "-")}" }
  job_names = {
    for name, full in local.full_names :
    name => length(full) <= 49 && !endswith(full, "-") ? full : "${substr(full, 0, 40)}-${substr(sha256(name), 0, 8)}"
  }

  # By the setting that holds each one's path. A secret needs a folder to itself.
  files = merge(
    {
      CONSISTENCIA_CONFIG = {
        volume  = "declaration"
        name    = "consistencia.yaml"
        secret  = google_secret_manager_secret.declaration.secret_id
        version = google_secret_manager_secret_version.declaration.version
      }
    },
    {
      for name, secret in var.secrets :
      name => { volume = "certificates", name = "ca.pem", secret = secret, version = "latest" } if name == "ELK_CA_CERTS"
    },
  )

  home = "/var/lib/consistencia"
  environment = merge(
    module.declaration.environment,
    { for setting, file in local.files : setting => "/etc/consistencia/${file.volume}/${file.name}" },
    { GCP_PROJECT_ID = var.project, CONSISTENCIA_HOME = local.home, TMPDIR = local.home, DAGSTER_URL = "none" },
  )

  # Twice the greatest peak in docs/performance.md.
  process_gib = 3

  # Cloud Run allows seven days.
  longest_task_seconds = 7 * 86400
}

resource "google_cloud_run_v2_job" "layer" {
  for_each = local.job_names
  name     = each.value
  location = var.region
  labels   = { app = "consistencia" }
  # A job holds nothing, and must go when its layer does.
  deletion_protection = false

  template {
    task_count = 1

    template {
      service_account = google_service_account.job.email
      # Exit 1 is a finding, and Cloud Run cannot tell it from a failure. Its default is three more runs.
      max_retries = 0
      # Later than the product's own limit, so that a run stops itself and has time to say so.
      timeout = "${min(module.declaration.jobs[each.key].seconds + 900, local.longest_task_seconds)}s"

      containers {
        image = var.image
        # The image has no entry point. Kept apart from `args`, so that `execute --args` runs any command.
        command = ["consistencia"]
        args    = module.declaration.jobs[each.key].args

        resources {
          # Cloud Run wants a CPU for each 4 GiB, and an even number of them.
          limits = { memory = "${var.memory_gib}Gi", cpu = 2 * ceil(var.memory_gib / 8) }
        }

        dynamic "env" {
          for_each = local.environment
          content {
            name  = env.key
            value = env.value
          }
        }

        dynamic "env" {
          for_each = { for name, secret in var.secrets : name => secret if !contains(keys(local.files), name) }
          content {
            name = env.key
            value_source {
              secret_key_ref {
                secret  = env.value
                version = "latest"
              }
            }
          }
        }

        volume_mounts {
          name       = "home"
          mount_path = local.home
        }

        dynamic "volume_mounts" {
          for_each = local.files
          content {
            name       = volume_mounts.value.volume
            mount_path = "/etc/consistencia/${volume_mounts.value.volume}"
          }
        }
      }

      # Files take memory. With a limit, too many are an error that the run can report; without one, it is killed.
      volumes {
        name = "home"
        empty_dir {
          medium     = "MEMORY"
          size_limit = "${var.memory_gib - local.process_gib}Gi"
        }
      }

      dynamic "volumes" {
        for_each = local.files
        content {
          name = volumes.value.volume
          secret {
            secret = volumes.value.secret
            items {
              path    = volumes.value.name
              version = volumes.value.version
              # Root owns it, and the image's user is not root.
              mode = parseint("444", 8)
            }
          }
        }
      }

      dynamic "vpc_access" {
        for_each = var.vpc[*]
        content {
          egress = vpc_access.value.all_traffic ? "ALL_TRAFFIC" : "PRIVATE_RANGES_ONLY"
          network_interfaces {
            network    = vpc_access.value.network
            subnetwork = vpc_access.value.subnetwork
            tags       = vpc_access.value.tags
          }
        }
      }
    }
  }

  # Cloud Run refuses a job whose account cannot read its secrets yet.
  depends_on = [google_secret_manager_secret_iam_member.setting, google_secret_manager_secret_iam_member.declaration]
}

# With no retry_config, Scheduler does not repeat a call. One that timed out may have started the job all the same.
resource "google_cloud_scheduler_job" "layer" {
  for_each    = module.declaration.schedules
  name        = local.job_names[each.key]
  description = "Starts consistencia's job ${each.key}. Change its schedule in ${module.declaration.jobs[each.key].args[0] == "tick" ? "tick_schedule" : "consistencia.yaml"}."
  region      = var.region
  schedule    = each.value
  time_zone   = module.declaration.timezone

  http_target {
    http_method = "POST"
    uri         = "https://run.googleapis.com/v2/projects/${var.project}/locations/${var.region}/jobs/${local.job_names[each.key]}:run"

    # Google's own APIs take an OAuth token, and not an OIDC one.
    oauth_token {
      service_account_email = google_service_account.scheduler.email
    }
  }

  depends_on = [google_cloud_run_v2_job_iam_member.scheduler]
}
