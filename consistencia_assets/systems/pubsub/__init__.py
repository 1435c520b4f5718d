"""Google Pub/Sub, to which repairs are published."""
