variable "project" {
  description = "The project of the jobs, the secrets and the report dataset. It is their GCP_PROJECT_ID."
  type        = string
}

variable "region" {
  description = "The region of Cloud Run and Cloud Scheduler."
  type        = string
}

variable "image" {
  description = "An image built from deploy/Dockerfile, by digest or by a tag that never moves."
  type        = string
}

variable "declaration" {
  description = "The path of consistencia.yaml. It gives the jobs, their schedules and the time zone."
  type        = string
}

variable "settings" {
  description = "The settings that are no secrets, such as { WINDOW_DAYS = 30 }."
  type        = map(string)
  default     = {}
}

variable "secrets" {
  description = "For each secret setting, the name of a secret in Secret Manager. A run reads its latest version."
  type        = map(string)

  validation {
    condition     = alltrue([for secret in values(var.secrets) : can(regex("^[\\w-]{1,255}$", secret))])
    error_message = "Give the name of each secret in Secret Manager, such as alert-urls, and never its value."
  }
}

variable "vpc" {
  description = "The subnetwork through which the jobs reach a private Elasticsearch, PostgreSQL or Cassandra. With all_traffic, public addresses go through it too, and need Cloud NAT."
  type = object({
    network     = string
    subnetwork  = string
    tags        = optional(list(string))
    all_traffic = optional(bool, false)
  })
  default = null
}

variable "memory_gib" {
  description = "A job's memory. The process keeps 3 GiB, and the rest is for work files."
  type        = number
  default     = 6

  validation {
    condition     = contains(range(5, 33), var.memory_gib)
    error_message = "Give a whole number from 5 to 32. With less, MIN_FREE_DISK would refuse a run."
  }
}

variable "readable_datasets" {
  description = "Datasets that the jobs may read whole, as dataset or project.dataset: those behind a view, and those whose tables are dropped and created again."
  type        = set(string)
  default     = []
}

variable "allow_reprocess" {
  description = "Whether the jobs' account may publish to PUBSUB_TOPIC, for `reprocess --publish`. With REPROCESS_APPLY = true in `settings`, it may in any case."
  type        = bool
  default     = false
}

variable "tick_schedule" {
  description = "When `consistencia tick` repairs, verifies and alerts, as cron in the declaration's time zone. With null, it runs only on demand."
  type        = string
  default     = "20 * * * *"
}

variable "name" {
  description = "What the names of the jobs and accounts start with."
  type        = string
  default     = "consistencia"

  validation {
    condition     = can(regex("^[a-z][a-z0-9-]{0,18}[a-z0-9]$", var.name))
    error_message = "Use 2 to 20 of a-z, 0-9 and -, starting with a letter."
  }
}
