"""Tokens, their counts and the scores drawn from them. Knows no socket and no SQL."""
