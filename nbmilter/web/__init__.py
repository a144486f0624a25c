"""The web page: the operator's, behind a login, and each recipient's, behind a signed link."""
