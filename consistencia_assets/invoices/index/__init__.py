"""How the indices of Elasticsearch hold invoices, and how their documents are read.

Most RFCs (clients' tax ids) share one index, such as `invoices`. A large client may have its own, `invoices-<rfc>`.
"""
