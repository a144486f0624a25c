"""Lessons, their votes and their weights."""
