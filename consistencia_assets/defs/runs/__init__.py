"""Our runs in a Dagster instance: which are ours, what may be stored of a failure, and what a deleted run leaves."""
