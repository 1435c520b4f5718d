"""The layer ingestion, which users also call capa 1: is every invoice of the log in the Elasticsearch index?"""
