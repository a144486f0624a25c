"""Learning from how people sort their mail."""
