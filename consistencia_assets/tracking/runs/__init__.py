"""The ledger of runs, which gets a row for each run of each layer, however the run ended."""
