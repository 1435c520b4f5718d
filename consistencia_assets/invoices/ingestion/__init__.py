"""Capa 1: is every invoice of the log in the index?"""
