"""Syntage's taxpayers and invoices: the sweep, and looks by id."""
