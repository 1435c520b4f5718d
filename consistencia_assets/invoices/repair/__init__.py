"""From a gap to its closure: investigating, the two repair routes, and verifying."""
