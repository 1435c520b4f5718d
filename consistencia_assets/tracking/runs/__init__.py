"""The ledger of runs: how each ended, and which systems answered it."""
