"""Settings for mail from people who have logged in. Only the milter is told of a login."""

from typing import Annotated

from nbmilter.config.values import Count, Section, about
from nbmilter.config.web import PLAIN_ADDRESS


class ReportSettings(Section, frozen=True):
    """The `reports` section."""

    spam_address: Annotated[
        str | None, about("Mail that a logged-in user forwards here is taught as their spam.")
    ] = None
    ham_address: Annotated[str | None, about("The same for good mail that was flagged.")] = None

    def __post_init__(self) -> None:
        spam, ham = self.spam_address, self.ham_address
        for key, address in (("spam_address", spam), ("ham_address", ham)):
            if address is not None and not PLAIN_ADDRESS.fullmatch(address):
                raise ValueError(f"{key}: expected name@domain, got {address!r}")
        if spam and ham and spam.lower() == ham.lower():
            raise ValueError("spam_address and ham_address must differ")

    @property
    def is_used(self) -> bool:
        return bool(self.spam_address or self.ham_address)


class LoginSettings(Section, frozen=True):
    """The `logins` section."""

    max_spam_per_hour: Annotated[
        Count | None,
        about("Once a login has sent this much spam in an hour, all its mail is deferred."),
    ] = None
    max_recipients_per_hour: Annotated[
        Count | None, about("The same once it has written to this many recipients, spam or not.")
    ] = None

    @property
    def has_limits(self) -> bool:
        return bool(self.max_spam_per_hour or self.max_recipients_per_hour)
