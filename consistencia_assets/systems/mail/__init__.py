"""Mailboxes, by IMAP or by Gmail's API, and the tables in their attachments. A mailbox is only ever read."""
