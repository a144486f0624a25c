"""Talking to an IMAP server."""
