"""The spellings of one person's name: a login, or an address whose local part is that login."""


def folded(name: str) -> str:
    """Return the form in which two spellings of a login or an address are equal."""
    return name.lower()


def is_login_of(login: str, address: str) -> bool:
    """A digest knows a person by address, and IMAP may know them by its local part alone."""
    return login != address and login == address.partition("@")[0]
