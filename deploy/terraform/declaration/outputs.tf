# Each precondition refuses what would be deployed without an error, and then not run as the user meant.

locals {
  unknown_keys = concat(
    tolist(setsubtract(keys(local.declared), keys(local.undeclared))),
    formatlist("feed_cycle.%s", setsubtract(keys(local.cycle), keys(local.product.feed_cycle))),
    formatlist("layers.%s", setsubtract(local.layers, keys(local.product.layer_schedules))),
  )
  # Cloud Scheduler has no L or #. Where a day field starts with *, the product wants both to match.
  unschedulable = [
    for name, cron in local.crons : name
    if !can(regex("^([0-9*,/-]+ ){3}[A-Z0-9*,/-]+ [A-Z0-9*,/-]+$", cron))
    || can(regex("[0-9]L$", cron))
    || can(regex(" (\\*\\S+ \\S+ (\\S{2,}|[^*])|(\\S{2,}|[^*]) \\S+ \\*\\S+)$", cron))
  ]

  # yamldecode lets a << replace the keys before it, and the product does not. So each must open its mapping.
  uncommented = replace(var.text, "/(?m)(^|\\s)#.*$/", "")
  merges      = length(regexall("<<\\s*:", local.uncommented))
  leading_merges = length(regexall("\\{\\s*<<\\s*:", local.uncommented)) + length([
    for indents in regexall("(?m)^( *)\\S+:(?: +&\\S+)?\\s*\\n( *)<<\\s*:", local.uncommented) : indents
    if length(indents[1]) > length(indents[0])
  ])

  plain_settings  = concat(local.product.plain_settings, keys(local.product.defaults))
  secret_settings = concat(local.product.secret_settings, ["ELK_USERNAME", "ELK_CA_CERTS"], local.connections)
  not_plain       = setsubtract(keys(local.given), local.plain_settings)
  not_secret      = setsubtract(var.secret_names, local.secret_settings)
  absent_secrets  = setsubtract(concat(["ALERT_URLS", "HEARTBEAT_URL"], local.connections), var.secret_names)
}

output "jobs" {
  description = "For each job, the arguments of `consistencia`, and the seconds after which it has stopped itself."
  value       = local.jobs

  precondition {
    condition     = length(local.unknown_keys) == 0
    error_message = "The declaration has ${join(", ", local.unknown_keys)}, for which there is no job. Check the spelling."
  }
  precondition {
    condition     = length(local.comparing_jobs) > 0
    error_message = "The declaration has no layer, comparison or feed, so there is nothing to run."
  }
  precondition {
    condition     = length(setintersection(concat(keys(local.typed_schedules), keys(local.declared.feeds)), ["true", "false"])) == 0
    error_message = "Terraform reads a comparison's or a feed's name such as no, on or y as a boolean. Put it in quotes."
  }
  precondition {
    condition     = alltrue([for side in local.sides : startswith(side.file, "/") if side.file != null])
    error_message = "A side's file would not be in the container. Copy it into your image, and give its absolute path there."
  }
}

output "schedules" {
  description = "The cron schedule of each that has one."
  value       = { for name, job in local.jobs : name => job.schedule if job.schedule != null }

  precondition {
    condition     = local.cycle_cron != null || length(local.declared.feeds) == 0
    error_message = "Cloud Scheduler cannot follow feed_cycle.every, or a feed's every that is shorter. Use minutes that divide an hour, such as 15m, hours that divide a day, such as 6h, or 1d."
  }
  precondition {
    condition     = local.merges == local.leading_merges
    error_message = "Put each << of the declaration first in its mapping. Otherwise Terraform and consistencia read it differently."
  }
  precondition {
    condition     = length(local.unschedulable) == 0
    error_message = "Cloud Scheduler cannot follow the schedule of ${join(", ", local.unschedulable)}. Use five fields, without L or #, and with */n in a day field only if the other is *."
  }
  precondition {
    condition     = !contains(keys(local.crons), "items") || try(local.declared.layers.items.max_requests > 0, false)
    error_message = "The layer items needs max_requests beside its schedule: the most that a run may ask of Syntage."
  }
}

output "repairs_unattended" {
  description = "Whether `tick` sends repairs, and so must be able to publish."
  value       = local.repairs_unattended
}

output "timezone" {
  description = "Of the schedules."
  value       = trimspace(local.declared.timezone)

  precondition {
    condition     = can(regex("^[A-Z][^/]*(/[A-Z][^/]*)*$", trimspace(local.declared.timezone)))
    error_message = "Write the declaration's timezone with its capitals, as America/Mexico_City or UTC, for Cloud Scheduler."
  }
}

output "environment" {
  description = "The settings that were given. One that is left out stays out, since naming a table switches the invoice layers on."
  value       = local.given

  precondition {
    condition     = length(local.not_plain) == 0
    error_message = "`settings` cannot have ${join(", ", local.not_plain)}. A secret goes in `secrets`. It takes ${join(", ", sort(local.plain_settings))}."
  }
  precondition {
    condition     = length(local.not_secret) == 0
    error_message = "`secrets` cannot have ${join(", ", local.not_secret)}. It takes ${join(", ", sort(distinct(local.secret_settings)))}."
  }
  precondition {
    condition     = length(local.absent_secrets) == 0
    error_message = "`secrets` needs ${join(", ", local.absent_secrets)}: ALERT_URLS to tell of a finding, HEARTBEAT_URL to tell of a job that no longer runs, and the connection of each side and feed."
  }
}

output "settings" {
  description = "The settings that were given, over the defaults of those that name a resource."
  value       = local.settings
}

output "tables" {
  description = "The warehouse tables that are read. `project` is null for the jobs' own."
  value       = [for table in local.tables : regex(local.table_parts, trim(trimspace(table), "`"))]
}

output "targets" {
  description = "The tables that feeds make and write, likewise."
  value       = [for target in local.feed_targets : regex(local.table_parts, trim(trimspace(target), "`"))]
}

output "product" {
  description = "The content of product.yaml."
  value       = local.product
}
