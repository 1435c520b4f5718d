"""Finds the tables of a database that have no feed yet, and proposes a feed for each."""
