"""PostgreSQL, through the ADBC driver. The .sql files here are queries of its catalog, in its own dialect."""
