"""The commands, and how they print. app.py declares every command, and each has a module for its work."""
