"""The SMTP proxy, and the client that it and the quarantine deliver through."""
