"""Messages as bytes: reading them, naming them and stamping them."""
