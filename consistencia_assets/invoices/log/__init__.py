"""The log as a side of a layer. It is the source in ingestion and transform, and the copy in source."""
