"""One comparison that stores nothing, for the command `diff` and for the function of that name.

Start at `session.py`.
"""
