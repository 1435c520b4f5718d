"""CSV, xlsx and Parquet files. `cells.read_cells` reads the first two from any bytes, and knows of no comparison."""

from consistencia_assets.systems.files.file import File

__all__ = ["File"]
