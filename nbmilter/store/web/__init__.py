"""The page's logins, signing key and figures."""
