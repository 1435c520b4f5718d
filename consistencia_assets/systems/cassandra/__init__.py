"""Cassandra, through its official driver. `side.py` is the entry point, and docs/sides.md says what it promises."""
