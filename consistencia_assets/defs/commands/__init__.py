"""Running a job from a command: opening the Dagster instance, and executing the job in this process."""
