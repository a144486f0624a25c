"""What a signal is given, and what it may answer."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import Protocol

from msgspec import Struct

from nbmilter.bayes.table import Table, Tokens
from nbmilter.mail.addresses import header_addresses
from nbmilter.mail.authentication import is_authenticated
from nbmilter.mail.extract import Extract
from nbmilter.mail.wire import raw_values
from nbmilter.records import Assessment, Envelope

_LONGEST_FROM = 2000


@dataclass(slots=True)
class Inspection:
    """A message as it arrived and was read. `raw` is empty if only the extract is left."""

    raw: bytes
    extract: Extract
    envelope: Envelope
    tokens: Tokens
    table: Table
    assessment: Assessment
    trusted_authserv_ids: Sequence[str]
    supposes_proof: bool = False
    """What `author_is_proven` answers where only DNS could tell."""
    domain_to_prove: str = ""
    """Set once a signal has been given that answer."""
    _has_trusted_pass: bool | None = None
    _authors: list[str] | None = None
    _is_from_cut: bool = False

    def authors(self) -> list[str]:
        if self._authors is None:
            claimed = ",".join(raw_values(self.raw, "From"))
            self._authors = header_addresses(claimed[:_LONGEST_FROM])
            self._is_from_cut = len(claimed) > _LONGEST_FROM
        return self._authors

    def sole_author(self) -> str | None:
        """With two authors, the one that the reader is shown may not be the one that we checked."""
        authors = self.authors()
        return authors[0] if len(authors) == 1 and not self._is_from_cut else None

    def author_is_proven(self) -> bool:
        """Tell whether DKIM or SPF vouches for the From domain. This never waits.

        The filter hears the signals under both answers, and DNS is asked only if the outcomes
        differ. So proof may make a verdict milder, and must never make it harsher.
        """
        if self._has_trusted_pass is None:
            domain = (self.sole_author() or "").rpartition("@")[2]
            ids = self.trusted_authserv_ids
            self._has_trusted_pass = bool(domain and ids) and is_authenticated(
                domain, self.raw, ids
            )
            self.domain_to_prove = "" if self._has_trusted_pass else domain
        return self._has_trusted_pass or (self.supposes_proof and bool(self.domain_to_prove))


class Recipient(Struct, frozen=True):
    """Whom a signal is asked about. Without an envelope, both names are empty."""

    mailbox: str
    """The address of the person who reads it, if it was sent to an alias."""
    scopes: tuple[str, ...]
    """The addresses and domains whose rules apply, closest first; "" is the site."""
    tag_at: float


class Effect(Enum):
    """What an adjustment does to the model's score. All but MOVE settle the verdict."""

    PASS = auto()  # The message is ham, at this score.
    FLAG = auto()  # It is spam, at this score or at the line. The thresholds decide the action.
    CLEAR = auto()  # It is ham, at no more than this score.
    TAG = auto()  # It is spam, but is held or rejected only if its own score calls for that.
    MOVE = auto()  # These points are added.


class Adjustment(Struct, frozen=True):
    """A signal's word for one recipient. The header, the log and the page all show `reason`."""

    reason: str
    effect: Effect
    points: float = 0
    yields: bool = False
    """It settles the verdict only if no later signal does. A MOVE gives way to earlier credit."""
    detail: str = ""
    """The entry, rule or act behind it, as a clause for operators. It is never stamped."""


AdjustmentFor = Callable[[Recipient], Adjustment | None]


class Signal(Protocol):
    """Something besides the model that has a say in a message's score."""

    def examine(self, inspection: Inspection) -> AdjustmentFor | None:
        """Look at a message once. Return None if there is nothing to say to any recipient."""
