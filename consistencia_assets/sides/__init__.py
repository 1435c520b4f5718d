"""What can be compared: a table of the warehouse or of PostgreSQL, an index, a file."""
