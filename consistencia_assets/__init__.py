"""Finds every invoice lost between Syntage, the log, the index and the model."""
