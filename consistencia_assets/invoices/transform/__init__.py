"""Capa 2: is every invoice of the log in the model?"""
