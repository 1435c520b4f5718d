"""Layers: comparisons that are run again and again, with their reports published and their findings followed."""
