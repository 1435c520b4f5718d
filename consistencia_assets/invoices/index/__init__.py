"""How the index holds invoices."""
