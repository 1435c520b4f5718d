"""The Syntage API, on httpx."""
