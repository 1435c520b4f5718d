"""Feeds: each one keeps a copy of a source in the warehouse, and proves that the copy is true.

A *load* writes what is new in the source to the copy. A *proof* loads, compares every row, and repairs what differs.
A row of the copy is *live* unless its `_deleted_at` says that it has left the source.

| module | has |
|---|---|
| `feed.py` | `Feed`, the one interface that the rest of the product uses |
| `keyed/`, `keyless/`, `mail/` | the three kinds of feed |
| `table/` | what `keyed/` and `keyless/` share, since both read a table of a database |
| `copy/` | what all three share |
| `results.py`, `due.py` | what a load reports, and when a feed is loaded |
"""
