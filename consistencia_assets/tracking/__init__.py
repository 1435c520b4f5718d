"""Follows layers over time: their runs, gaps, repairs, health and alerts. Silence must never look like health."""
