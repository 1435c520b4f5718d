"""Cassandra, through its official driver: the URL, a session, the schema, and values."""
