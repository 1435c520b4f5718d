"""CSV, xlsx and Parquet files. `file.py` makes one a side of a comparison.

`cells.read_cells` reads a CSV or a workbook from any bytes, and also serves for the attachments of mail.
"""
