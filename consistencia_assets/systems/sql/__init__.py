"""What all databases that speak SQL have in common. A database's own folder adds its driver, types and catalog."""
