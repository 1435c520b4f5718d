"""What every other folder builds on: settings, time, errors, locks, retries and safe text. It knows no system."""
