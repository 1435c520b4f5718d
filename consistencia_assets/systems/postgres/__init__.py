"""PostgreSQL: its client, a table as a side, and its catalog."""
