"""What is particular about repairing invoices. The repair itself is in tracking/repair/.

`reprocess` sends invoices to the pipeline again: pipeline.py has the message, arrival.py watches for its effect, and
selections.py chooses invoices by id or by anomaly. `reindex` creates missing documents with no pipeline: reindex.py
writes them, as documents.py builds them and as conventions.py addresses them.
"""
