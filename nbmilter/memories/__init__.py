"""Bounded local snapshots that signals read. Like the index, they derive from the database."""
