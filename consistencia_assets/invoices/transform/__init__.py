"""The layer transform, which users also call capa 2: is every invoice of the log in the dbt model?"""
