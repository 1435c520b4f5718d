"""Keeps what Dagster shows of the present state in step with the ledgers. Start at refresh.py."""
