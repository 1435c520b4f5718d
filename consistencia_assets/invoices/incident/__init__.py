"""What an incident was: its gaps, their shape in time, their money, what was checked, and the report that tells it."""
