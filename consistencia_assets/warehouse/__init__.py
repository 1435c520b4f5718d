"""The warehouse, where every comparison runs: one interface, and an engine for DuckDB and BigQuery."""
