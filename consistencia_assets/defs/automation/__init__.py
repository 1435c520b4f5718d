"""What starts work when nobody asks: sensors, the feeds' schedules, and `tick`, which stands in for the daemon."""
