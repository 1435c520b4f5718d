"""What one installation compares: its declaration, consistencia.yaml, and the layers that are built from it.

`yaml_file.py` reads the file into the models of `declaration.py`, `building.py` turns those into a `Project`, and
`loading.py` does both. The docstrings of the models' attributes are the help texts in docs/consistencia.schema.json.
"""
