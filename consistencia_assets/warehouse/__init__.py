"""The warehouse, where every comparison runs: one interface, implemented for DuckDB and for BigQuery."""
