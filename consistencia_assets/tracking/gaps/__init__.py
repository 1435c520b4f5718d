"""Gaps: the keys that a run found missing or wrong, each followed until a lookup shows that it is over.

Start at `Gaps` in states.py, which reads them, and at recording.py, which opens, changes and closes them.
"""
