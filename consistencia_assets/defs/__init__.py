"""The Dagster shell around the plain functions of the folders below it. Each subfolder has one role.

build.py assembles them into Definitions, and guest.py offers those to another Dagster project.
"""
