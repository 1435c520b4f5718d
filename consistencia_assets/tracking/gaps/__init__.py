"""Gaps: opening them, closing them on evidence, and their state, derived from the ledgers."""
