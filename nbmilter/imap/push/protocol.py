"""What config/dovecot/nbmilter-push sends, and what it means. No I/O happens here.

Six lines, then the message: the protocol's name, the event, the user, the mailbox that the message
is in now, the keywords that it has gained, and its length in bytes. Nothing is sent back.
"""

import re
from typing import Literal

import msgspec

from nbmilter.config.imap import ImapSettings, check_user_name
from nbmilter.imap.accounts import Account
from nbmilter.imap.failures import Cause, ImapError
from nbmilter.imap.folders import ListedFolder, role_of
from nbmilter.learning.mailbox.claims import Feedback, claims_on
from nbmilter.learning.mailbox.rules import FolderRole, keyword_bits, opinion_of
from nbmilter.mail.stamp import stamped_verdict
from nbmilter.records import Verdict

_FIELDS = ("protocol", "event", "user", "mailbox", "keywords", "length")
_SHARED_PREFIX = re.compile(r"#?(?:public|shared|other users)[/.]", re.IGNORECASE)


class _ReportHeader(msgspec.Struct):
    protocol: Literal["nbmilter-push 1"]
    event: Literal["junked", "rescued", "marked"]
    user: str
    mailbox: str
    keywords: str
    length: int


def claims_in(request: bytes, settings: ImapSettings) -> list[Feedback]:
    heading, message = _parse(request)
    if settings.ignores(heading.user):
        return []
    role = FolderRole.JUNK
    if heading.event != "junked":
        role = _role_of(heading.mailbox, heading.user, settings)
    is_move = heading.event != "marked"
    opinion = opinion_of(
        role,
        flagged=stamped_verdict(message) is Verdict.SPAM,
        entered=is_move,
        was_in_junk=heading.event == "rescued" if is_move else role is FolderRole.JUNK,
        new_keywords=keyword_bits(heading.keywords.split()),
    )
    return claims_on(message, heading.user, *opinion) if opinion else []


def _role_of(mailbox: str, user: str, settings: ImapSettings) -> FolderRole:
    """Sieve gives only a name: not the delimiter, and not whether the folder is shared."""
    delimiter = "/" if "/" in mailbox else "."
    by_hand, is_shared = settings.folders, bool(_SHARED_PREFIX.match(mailbox))
    for entry in settings.accounts:
        if entry.folders and Account(entry, entry.username).user == user:
            by_hand = entry.folders
        elif theirs := entry.folders:
            is_shared = is_shared or mailbox in (*theirs.learn_spam, *theirs.learn_ham)
    return role_of(mailbox, {mailbox: ListedFolder((), delimiter, is_shared)}, by_hand)


def _parse(request: bytes) -> tuple[_ReportHeader, bytes]:
    *lines, message = request.split(b"\n", len(_FIELDS))
    try:
        fields = dict(zip(_FIELDS, (line.decode() for line in lines), strict=False))
        heading = msgspec.convert(fields, _ReportHeader, strict=False)
        check_user_name(heading.user)
    except ValueError as error:
        raise ImapError(Cause.PUSH, f"not a report from nbmilter-push: {error}") from None
    if not message or len(message) != heading.length:
        problem = f"got {len(message):,} of {heading.length:,} bytes from {heading.user}"
        raise ImapError(Cause.PUSH, problem)
    return heading, message
