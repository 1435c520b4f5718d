"""The assets, with their keys and partitions, and what their steps have in common."""
