"""`consistencia demo api`: a credit bureau's API, its copy, and a pipeline that repairs the copy on request."""
