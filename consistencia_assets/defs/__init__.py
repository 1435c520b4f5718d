"""The Dagster shell: assets, checks, jobs, schedules and sensors over the plain functions below."""
