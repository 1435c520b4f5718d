"""CSV, Excel, Parquet and JSON lines files, here or in Cloud Storage. `file.py` makes one or many a side.

`cells.read_cells` reads a CSV or a workbook from any bytes, and also serves for the attachments of mail.
"""
