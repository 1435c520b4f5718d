"""The resources that steps and sensors take: one for each outside system, and the session that joins them."""
