"""Mail inside mail."""
