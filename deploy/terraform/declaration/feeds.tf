# One job for the cycle of loads, and one for all the proofs that share a schedule. No comparison can have their names.

locals {
  defaults     = local.declared.feed_defaults
  feed_targets = [for name, spec in local.declared.feeds : try(spec.target, "${local.defaults.dataset}.${name}")]
  typed_feed_schedules = {
    for name, spec in local.declared.feeds : name => try(spec.schedule, local.defaults.schedule, local.product.feed_schedule)
  }

  cycle = merge(local.product.feed_cycle, local.declared.feed_cycle)
  # The cycle runs as often as the most frequent feed, and loads only those that are due.
  periods = compact(concat([local.cycle.every], [for spec in local.declared.feeds : try(spec.every, local.defaults.every, null)]))
  # Null if it is no duration.
  seconds_in = {
    for text in toset(concat(local.periods, [local.cycle.pause])) : text => try(one([
      for found in regexall("^(\\d{1,6})\\s*(s(?:ec(?:ond)?s?)?|m(?:in(?:ute)?s?)?|h(?:(?:ou)?rs?)?|d(?:ays?)?)$", lower(trimspace(text))) :
      found[0] * { s = 1, m = 60, h = 3600, d = 86400 }[substr(found[1], 0, 1)]
    ]), null)
  }
  # By their seconds, the intervals that cron keeps evenly. They avoid the full hour, when most proofs start.
  cycle_crons = merge(
    { for n in range(1, 60) : n * 60 => "${floor(n / 2)}-59/${n} * * * *" if 60 % n == 0 },
    { for n in range(1, 24) : n * 3600 => "30 */${n} * * *" if 24 % n == 0 },
    { 86400 = "30 0 * * *" },
  )
  cycle_cron = try(local.cycle_crons[min([for text in local.periods : local.seconds_in[text]]...)], null)

  # Each feed has a time limit of its own, and may be tried twice.
  feed_seconds = 2 * local.product.run_time_limit_seconds + coalesce(local.seconds_in[local.cycle.pause], 0)
  proved_at    = { for name, cron in local.crons : cron => name... if contains(keys(local.declared.feeds), name) }

  feed_jobs = merge(
    {
      for name in ["load_feeds"] : name => {
        args     = ["run", "--feeds", "--load-only"]
        schedule = local.cycle_cron
        seconds  = length(local.declared.feeds) * local.feed_seconds
      } if length(local.declared.feeds) > 0
    },
    {
      for cron, names in local.proved_at : (length(local.proved_at) > 1 ? "prove_feeds_${names[0]}" : "prove_feeds") => {
        args     = concat(["run"], names)
        schedule = cron
        seconds  = length(names) * local.feed_seconds
      }
    },
  )

  referred_tables = flatten([
    for spec in local.declared.feeds : [for column in try(spec.references, {}) : regex("^(.+)\\.", column)[0]]
  ])
}
