"""What people's handling of their mail teaches. No network is used here."""
