"""Feeds from a mailbox. Each mail is downloaded once, and the copy is made and proved from what was read then."""
