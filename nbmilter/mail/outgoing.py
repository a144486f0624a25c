"""What the header of a message that one of our users sent says about whom they write to."""

import re
from collections.abc import Iterable
from functools import lru_cache

from msgspec import Struct

from nbmilter.mail.addresses import header_addresses, mailbox_of, with_ascii_domain
from nbmilter.mail.wire import header_length, named_fields

MOST_RECIPIENTS = 100
"""A message to more is a mailing, and makes nobody known."""
LONGEST_HEADER = 1 << 16

_LONGEST_VALUE = 10_000
_MESSAGE_ID = re.compile(r"<([^<>\s]{1,250})>")
_READ = (
    rb"From|To|Cc|Bcc|Message-ID|Content-Type|Auto-Submitted|Precedence|Mail-Followup-To"
    rb"|X-Autoreply|X-Autorespond|X-Auto-Response-Suppress|List-Id|Resent-From|X-Spam-Id"
)
# Marks of automatic replies, and of mail that is only passed on.
_NOT_WRITTEN_HERE = frozenset(("x-autoreply", "x-autorespond", "list-id", "resent-from"))
_LIST_ADDRESS = re.compile(
    r"(?:^|[._-])(?:lists?|dev|devel|users?|discuss|announce)@"
    r"|[@.](?:lists?|listserv|mailman|\w*groups|freelists|vger)\."
)


class SentMessage(Struct, frozen=True):
    """A message that a person wrote. Names are in the form that `canonical` gives."""

    login: str
    address: str
    recipients: tuple[str, ...]
    message_id: str
    time: float
    is_public: bool
    """It seems to have gone to a mailing list, where anyone can read its id and its recipients."""


class ListPost(Struct, frozen=True):
    """What incoming list mail shows: where its list takes posts, and ids that are public there."""

    list_address: str
    ids: tuple[str, ...]


class SentHeader:
    """The fields that matter in outgoing mail."""

    def __init__(self, message: bytes) -> None:
        head = message[:LONGEST_HEADER]
        self._fields: dict[str, str] = {}
        for field in named_fields(head, header_length(head), _READ):
            value = field[2][:_LONGEST_VALUE].decode(errors="replace").strip()
            self._fields.setdefault(field[1].decode().lower(), value)

    @property
    def author(self) -> str:
        authors = header_addresses(self._fields.get("from", ""))
        return canonical(authors[0]) if len(authors) == 1 else ""

    @property
    def recipients(self) -> list[str]:
        values = (self._fields.get(name, "") for name in ("to", "cc", "bcc"))
        return [address for value in values for address in header_addresses(value)]

    @property
    def was_filtered(self) -> bool:
        return "x-spam-id" in self._fields

    def sent_by(
        self, login: str, address: str, recipients: Iterable[str], time: float
    ) -> SentMessage | None:
        """Return None for mail that says nothing of whom a person wants to hear from."""
        written_to = tuple(dict.fromkeys(canonical(it) for it in recipients if "@" in it))
        if not address or self._is_automatic() or not 0 < len(written_to) <= MOST_RECIPIENTS:
            return None
        is_public = "mail-followup-to" in self._fields or any(map(_LIST_ADDRESS.search, written_to))
        message_id = next(iter(message_ids(self._fields.get("message-id", ""))), "")
        return SentMessage(
            canonical(login), canonical(address), written_to, message_id, time, is_public
        )

    def _is_automatic(self) -> bool:
        """RFC 3834, 5, and what responders that predate it write."""

        def says(name: str, *words: str) -> bool:
            return self._fields.get(name, "").lower().startswith(words)

        return (
            not _NOT_WRITTEN_HERE.isdisjoint(self._fields)
            or ("auto-submitted" in self._fields and not says("auto-submitted", "no"))
            or says("precedence", "bulk", "junk", "list", "auto")
            or says("x-auto-response-suppress", "all")
            or says("content-type", "multipart/report")
        )


@lru_cache(maxsize=1024)
def canonical(name: str) -> str:
    """Return the form in which two spellings of a login or a mailbox are equal."""
    mailbox = mailbox_of(name)
    return mailbox if mailbox.isascii() else with_ascii_domain(mailbox)


def message_ids(value: str) -> list[str]:
    return _MESSAGE_ID.findall(value.lower())
