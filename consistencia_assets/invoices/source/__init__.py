"""Capa 3: is every invoice of Syntage in the log?"""
