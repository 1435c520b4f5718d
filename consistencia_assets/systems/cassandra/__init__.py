"""Cassandra, through its official driver. `side.py` is the entry point, and docs/reference/databases.md its manual."""
