"""Reads taxpayers and their invoices from Syntage's API: by listing them (the sweep), and by looking up ids."""
