"""Settings, time, keys and errors: what every other folder speaks in."""
