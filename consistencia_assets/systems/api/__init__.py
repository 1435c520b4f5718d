"""JSON APIs that give their rows page by page.

`client.py` and `listing.py` are what every such API needs, Syntage included: requests within a rate limit, and the
proof that a listing missed no row. `side.py` makes an API that the user describes in `declaration.py` a side.
"""
