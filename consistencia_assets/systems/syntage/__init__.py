"""The HTTP client for Syntage, the service that fetches invoices from Mexico's tax authority. It is built on httpx."""
