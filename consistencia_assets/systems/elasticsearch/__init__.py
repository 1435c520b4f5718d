"""The index: Elasticsearch, through its official client."""
