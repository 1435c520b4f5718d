"""A table in a file of SQLite or of DuckDB. `choice.py` says which of the two a file is."""
