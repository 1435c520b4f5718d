"""What one installation compares: consistencia.yaml, and the layers that it comes to."""
