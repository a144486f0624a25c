"""Finding out what has changed in an account."""
