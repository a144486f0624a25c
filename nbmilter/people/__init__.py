"""Which logins, addresses and aliases are one person."""
