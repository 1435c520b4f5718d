"""The outside systems that the product reads, with a folder for each. Their errors become ours here.

`side.py` is the interface that a comparison reads through. `database.py` extends it for a table behind a connection,
and `sql/` for databases that speak SQL. `core/registry.py` says which class serves which URL.
"""
