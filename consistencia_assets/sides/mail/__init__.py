"""Reads the CSV and xlsx files that some senders mail."""

from consistencia_assets.sides.mail.attachments import KEY, Attachments

__all__ = ["KEY", "Attachments"]
