"""From a header and flags, as a folder shows them, to what is remembered of a message."""

from nbmilter.learning.mailbox.marks import read_marks
from nbmilter.learning.mailbox.origin import date_of, network_of, untagged_author
from nbmilter.learning.mailbox.rules import FolderRole, FoundMessage, keyword_bits
from nbmilter.mail.wire import header_length
from nbmilter.store.imap_state import NOBODY, KnownMessage, digest


def is_read(flags: set[str]) -> bool:
    return "\\seen" in flags or "\\answered" in flags


def sight(
    head: bytes,
    flags: set[str],
    role: FolderRole,
    *,
    folder: int,
    uid: int,
    size: int,
    delivered_at: float,
    now: float,
    is_new: bool,
) -> FoundMessage:
    """`flags` are in lower case."""
    head = head[: header_length(head)]
    marks, author = read_marks(head), untagged_author(head)
    message = KnownMessage(
        # Unlike the identity, this tells a moved message from one that was sent again.
        fingerprint=digest(b"%d %b" % (size, head)),
        folder=folder,
        uid=uid,
        size=size,
        delivered_at=delivered_at,
        flagged=marks.flagged,
        in_junk=role is FolderRole.JUNK,
        is_read=is_read(flags),
        keywords=keyword_bits(flags),
        noted_at=now,
        author=digest(author.encode()) if author else NOBODY,
        route=digest(b"%b %b" % (author.encode(), network_of(head))),
        dated_at=delivered_at,
        judged_as=marks.judged_as,
    )
    return FoundMessage(message, role, is_new, marks, None if marks.verdict else date_of(head))
