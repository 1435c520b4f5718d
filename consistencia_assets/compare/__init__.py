"""The engine: two sides go in, and findings and coverage come out. It knows nothing of invoices, gaps or Dagster."""
