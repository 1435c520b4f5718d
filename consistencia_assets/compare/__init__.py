"""The one comparison: suspects, the second look, values. It knows nothing of what is compared."""
