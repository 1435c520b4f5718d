"""MySQL and MariaDB. Start with `side.py`."""
