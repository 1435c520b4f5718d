# Reads consistencia.yaml and the settings as the product does: which jobs there are, when each runs, and what they read.

variable "text" {
  description = "The content of consistencia.yaml."
  type        = string
}

variable "settings" {
  description = "The settings that are no secrets."
  type        = map(string)
}

variable "secret_names" {
  description = "The names of the settings that come from Secret Manager."
  type        = set(string)
}

variable "tick_schedule" {
  description = "When `consistencia tick` runs. With null, its job has no schedule."
  type        = string
  default     = null
}

locals {
  product = yamldecode(file("${path.module}/product.yaml"))

  undeclared = {
    timezone      = local.product.timezone, layers = null, comparisons = {}, feeds = {}, feed_cycle = {},
    feed_defaults = {}, skip_tables = [],
  }

  # The product takes a file of comments alone, and yamldecode does not.
  is_empty = trimspace(replace(var.text, "/(?m)^\\x{FEFF}?\\s*(#.*)?$/", "")) == ""
  declared = merge(local.undeclared, yamldecode(local.is_empty ? "{}" : var.text))

  given    = { for name, value in var.settings : name => trimspace(value) if trimspace(value) != "" }
  settings = merge(local.product.defaults, local.given)

  has_invoices = length(setintersection(
    setunion(keys(local.given), var.secret_names), ["ELK_HOST", "SYNTAGE_API_KEY", "LOG_TABLE", "MODEL_TABLE"]
  )) > 0
  layers = (
    local.declared.layers != null ? keys(local.declared.layers) :
    local.has_invoices || length(local.declared.comparisons) + length(local.declared.feeds) == 0 ? keys(local.product.layer_schedules) : []
  )

  # `try` keeps a null, which means only on demand.
  typed_schedules = merge(
    { for name in local.layers : name => try(local.declared.layers[name].schedule, local.product.layer_schedules[name], null) },
    { for name, spec in local.declared.comparisons : name => try(spec.schedule, local.product.comparison_schedule) },
  )
  # Of each layer, comparison and feed that has one.
  crons = {
    for name, cron in merge(local.typed_schedules, local.typed_feed_schedules) :
    name => upper(join(" ", regexall("\\S+", cron))) if cron != null
  }

  comparing_jobs = merge(local.feed_jobs, {
    for name in keys(local.typed_schedules) :
    name => { args = ["run", name], schedule = lookup(local.crons, name, null), seconds = local.product.run_time_limit_seconds }
  })

  # A comparison may be called tick, and none may be called housekeeping.
  tick_name = contains(keys(local.comparing_jobs), "tick") ? "housekeeping" : "tick"
  jobs = merge(local.comparing_jobs, {
    # It may verify, repair and verify again, and each has a time limit of its own.
    (local.tick_name) = { args = ["tick"], schedule = var.tick_schedule, seconds = 3 * local.product.run_time_limit_seconds }
  })

  repairs_unattended = (
    contains(["true", "t", "yes", "y", "on", "1"], lower(lookup(local.given, "REPROCESS_APPLY", "false")))
    && length(setintersection(local.layers, local.product.repairable_layers)) > 0
  )

  sides = flatten([for spec in local.declared.comparisons : [
    for side in [spec.source, spec.target] : merge({ table = null, connection = null, file = null }, side)
  ]])
  connections = concat(
    [for side in local.sides : upper(side.connection) if side.connection != null],
    [for spec in local.declared.feeds : upper(try(spec.source.connection, local.defaults.connection))],
  )

  tables = concat(
    length(local.layers) > 0 ? [local.settings.LOG_TABLE] : [],
    contains(local.layers, "transform") ? [local.settings.MODEL_TABLE] : [],
    contains(local.layers, "items") ? [local.settings.ITEMS_TABLE] : [],
    [for side in local.sides : side.table if side.table != null && side.connection == null],
    local.referred_tables,
  )
  table_parts = "^(?:(?P<project>.+)\\.)?(?P<dataset>[^.]+)\\.(?P<name>[^.]+)$"
}
