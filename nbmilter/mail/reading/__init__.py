"""From a message's bytes to what its reader sees."""
