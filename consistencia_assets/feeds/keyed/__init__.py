"""Feeds of a table that has a key. A load merges what is new into the copy, and a proof repairs the copy by key."""
