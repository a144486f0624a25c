"""Moves that Dovecot reports as they happen."""
