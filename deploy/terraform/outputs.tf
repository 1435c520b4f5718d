output "jobs" {
  description = "The Cloud Run job of each layer and comparison, those of the feeds, and that of `tick`."
  value       = { for name, job in google_cloud_run_v2_job.layer : name => job.name }
}

output "service_account" {
  description = "The account that the jobs run as."
  value       = google_service_account.job.email
}
