"""What config/dovecot/nbmilter-push sends, and what it means. No I/O happens here.

Six lines, then the message: the protocol's name, the event, the user, the mailbox that the message
is in now, the keywords that it has gained, and its length in bytes. Nothing is sent back.
"""

import re
from typing import Literal

import msgspec

from nbmilter.config.imap import ImapSettings, check_user_name
from nbmilter.config.settings import Settings
from nbmilter.imap.accounts import Account
from nbmilter.imap.failures import Cause, ImapError
from nbmilter.imap.folders import ListedFolder, role_of
from nbmilter.learning.mailbox.claims import REPORTS, Feedback, feedback_on
from nbmilter.learning.mailbox.reports import is_forward
from nbmilter.learning.mailbox.rules import FolderRole, keyword_bits, opinion_of
from nbmilter.mail.enclosed.forwards import attached_messages
from nbmilter.mail.stamp import stamped_verdict
from nbmilter.people.names import is_listed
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


class PushReport(msgspec.Struct):
    """What one report teaches by itself, and whether polling should look at the account."""

    user: str
    feedback: list[Feedback] = []
    is_move: bool = False


def read_report(request: bytes, settings: Settings) -> PushReport:
    heading, message = _parse(request)
    if is_listed(heading.user, settings.imap.ignore_users):
        return PushReport(heading.user)
    role = FolderRole.JUNK
    if heading.event != "junked":
        role = _role_of(heading.mailbox, heading.user, settings.imap)
    is_move = heading.event != "marked"
    report = PushReport(heading.user, is_move=is_move)
    if is_move and role is FolderRole.OWN:
        return report  # Whether this is a rescue depends on the folder's mail, which polling sees.
    opinion = opinion_of(
        role,
        flagged=stamped_verdict(message) is Verdict.SPAM,
        entered=is_move,
        was_in_junk=heading.event == "rescued" if is_move else role is FolderRole.JUNK,
        new_keywords=keyword_bits(heading.keywords.split()),
    )
    if opinion is None:
        return report
    mail, domains = [message], settings.local_domains or ()
    if opinion[1] in REPORTS and is_forward(message, heading.user, heading.mailbox, domains):
        mail = attached_messages(message)  # Polling looks for other originals in the history.
    is_role = is_listed(heading.user, settings.imap.role_users)
    report.feedback = [
        feedback_on(it, heading.user, *opinion, from_role_mailbox=is_role) for it in mail
    ]
    return report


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
