"""Holding spam, releasing it, and telling people what is held."""
