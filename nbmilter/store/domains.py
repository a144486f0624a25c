"""The domains whose mail an operator may see."""

from collections.abc import Iterable

from msgspec import Struct

from nbmilter.mail.addresses import split_address, with_ascii_domain


class Domains(Struct, frozen=True):
    """Recipients' domains, in ASCII and without their subdomains. With none, the whole site."""

    names: tuple[str, ...] = ()

    @classmethod
    def of(cls, names: Iterable[str]) -> "Domains":
        return cls(tuple(sorted({_domain_of(f"@{name}") for name in names})))

    @property
    def is_limited(self) -> bool:
        return bool(self.names)

    def covers(self, address: str) -> bool:
        """A name without a domain, such as a login, belongs to the site."""
        return not self.names or _domain_of(address) in self.names

    def covers_scope(self, scope: str) -> bool:
        """A scope is an address, a domain, or "" for the site."""
        return self.covers(scope if "@" in scope else f"@{scope}")


WHOLE_SITE = Domains()


def _domain_of(address: str) -> str:
    return with_ascii_domain(split_address(address)[1])
