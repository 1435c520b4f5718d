"""What an incident was: its gaps, their shape in time, their money, and the page that tells it."""
