"""What happened to one invoice: what each system has of it, and its gaps."""
