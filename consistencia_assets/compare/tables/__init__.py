"""The engine's sides for any two tables, files or indices, as `diff`, declared comparisons and feeds use them."""
