"""Health, alert rules, dashboards and the doctor. Silence must never look like health."""
