"""Votes, lessons, refits, and keeping the index equal to the ledger."""
