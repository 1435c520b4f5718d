"""What `diff` and `run --out` give to people: likely causes, and files in each format. Start at `writing.py`."""
