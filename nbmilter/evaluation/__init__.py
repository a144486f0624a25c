"""Measuring accuracy by replaying labelled mail: score each message, then teach it."""
