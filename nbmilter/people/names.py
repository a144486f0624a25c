"""The spellings of one person's name: a login, or an address whose local part is that login."""

from collections.abc import Collection, Iterable
from fnmatch import fnmatchcase

from nbmilter.mail.addresses import mailbox_of, split_address


def folded(name: str) -> str:
    """Return the form in which two spellings of a login or an address are equal."""
    return name.lower()


def is_login_of(login: str, address: str) -> bool:
    """A digest knows a person by address, and IMAP may know them by its local part alone."""
    return login != address and login == address.partition("@")[0]


def is_listed(name: str, patterns: Iterable[str]) -> bool:
    """Match a login or an address against settings such as `abuse` and `*@pop.example.org`."""
    name, mailbox = folded(name), mailbox_of(name)
    spellings = name, mailbox, split_address(mailbox)[0]
    return any(
        is_login_of(name, pattern) or any(fnmatchcase(it, pattern) for it in spellings)
        for pattern in map(folded, patterns)
    )


def names_of(mailbox: str, local_domains: Collection[str] | None) -> tuple[str, ...]:
    """Return the names under which the reader of a mailbox may have voted."""
    login, domain = split_address(mailbox)
    is_ours = local_domains is None or domain in local_domains
    return (mailbox, login) if domain and is_ours else (mailbox,)


def people_of(names: Collection[str]) -> dict[str, str]:
    """Map each name to one for its person, so that a login and its address count once."""
    logins = {folded(name) for name in names if "@" not in name}
    return {
        name: login if (login := split_address(mailbox)[0]) in logins else mailbox
        for name in names
        for mailbox in [mailbox_of(name)]
    }
