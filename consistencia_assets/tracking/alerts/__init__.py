"""Alerts: what is news, what has been said, and sending it."""
