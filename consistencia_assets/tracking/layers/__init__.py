"""A layer is a comparison that is followed over time. This folder runs one, publishes it and verifies its gaps."""
