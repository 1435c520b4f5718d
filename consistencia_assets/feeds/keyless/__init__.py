"""Feeds of a table that has no key. A load replaces the whole copy, and a proof compares multisets of rows."""
