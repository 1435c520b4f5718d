"""All I/O with outside systems. Their errors become ours here."""
