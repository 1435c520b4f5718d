"""Elasticsearch, through its official client.

`side.py` makes any index a side of a comparison. The other modules also serve `invoices/index/`, which reads the
indices of invoices in faster ways. docs/reference/elasticsearch.md describes what both promise.
"""
