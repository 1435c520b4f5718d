"""Mailboxes, by IMAP or by Gmail's API. They are only ever read."""
