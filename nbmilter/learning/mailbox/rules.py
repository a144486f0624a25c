"""What a user's handling of a message says about it. No I/O happens here."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from nbmilter.records import Label
from nbmilter.store.imap_state import KnownMessage, VoteReason

# A message's keywords are stored as one bit each, in this order.
KEYWORDS = ("$Junk", "Junk", "$NotJunk", "NonJunk", "NotJunk")
SPAM_KEYWORDS = 0b00011
_BITS = {keyword.lower(): 1 << place for place, keyword in enumerate(KEYWORDS)}


class FolderRole(StrEnum):
    """What it means that a message lies in a folder."""

    INBOX = "inbox"
    ARCHIVE = "archive"
    OWN = "own"
    JUNK = "junk"
    LEARN_SPAM = "learn_spam"
    LEARN_HAM = "learn_ham"
    IGNORED = "ignored"


_REPORTS = {FolderRole.LEARN_SPAM: Label.SPAM, FolderRole.LEARN_HAM: Label.HAM}
_KEEPS_GOOD_MAIL = (FolderRole.INBOX, FolderRole.ARCHIVE)

FIRST_SYNC = (VoteReason.FOUND, VoteReason.FOUND_REPORTED)
AGREEMENTS = (VoteReason.FOUND, VoteReason.AGREED)
Opinion = tuple[Label, VoteReason]


class FoundMessage(Struct, gc=False):
    """A message as it lies now. `is_new` if it has entered the folder since the last pass."""

    message: KnownMessage
    role: FolderRole
    is_new: bool


def keyword_bits(flags: Iterable[str]) -> int:
    return sum({_BITS.get(flag.lower(), 0) for flag in flags})


def opinion_of(
    role: FolderRole, *, flagged: bool, entered: bool, was_in_junk: bool, new_keywords: int
) -> Opinion | None:
    """Judge one act: a message `entered` a folder of this role, or got keywords there."""
    if role is FolderRole.IGNORED:
        return None
    if role in _REPORTS:
        return (_REPORTS[role], VoteReason.REPORTED) if entered else None
    in_junk = role is FolderRole.JUNK
    # A move outranks keywords, which often stay behind from another mail program.
    if entered and in_junk != was_in_junk:
        label: Label | None = Label.SPAM if in_junk else Label.HAM
    else:
        label = _keyword_label(new_keywords)
    if label is None:
        return None
    contradicts = not flagged if label is Label.SPAM else flagged or was_in_junk
    return label, VoteReason.CORRECTED if contradicts else VoteReason.CONFIRMED


def follow(
    before: KnownMessage | None, found: FoundMessage, *, left_junk: bool, left_reports: bool
) -> KnownMessage:
    """Return what to remember of a message.

    `left_junk` if it passed through Junk unseen; `left_reports` if it has left a learn-spam folder.
    """
    message = found.message
    if before is None:
        # Flagged mail in Junk was delivered there, as far as anyone can tell.
        was_in_junk = left_junk or (message.in_junk and (message.flagged or not found.is_new))
        new_keywords = message.keywords
    elif not found.is_new and before.in_junk != message.in_junk:
        return before  # The message was copied, and only the source's flags have changed.
    else:
        was_in_junk = before.in_junk
        new_keywords = message.keywords & ~before.keywords
        message.taught, message.not_before = before.taught, before.not_before
        message.label, message.reason = before.label, before.reason
    # Only a move to Inbox withdraws a report, because handled reports are often archived.
    is_withdrawn = left_reports and found.is_new and found.role is FolderRole.INBOX
    if opinion := opinion_of(
        FolderRole.LEARN_HAM if is_withdrawn else found.role,
        flagged=message.flagged,
        entered=found.is_new,
        was_in_junk=was_in_junk,
        new_keywords=new_keywords,
    ):
        message.label, message.reason = opinion
        message.not_before = 0
    message.settling = not message.taught and _agrees(found)
    return message


def survey(mail: list[FoundMessage], most: int, reason: VoteReason, *, trust_reading: bool) -> None:
    """Mark the newest `most` spam and ham for teaching, among mail whose history is unknown."""
    room = dict.fromkeys(Label, most)
    newest_first = sorted(mail, key=lambda it: (-it.message.delivered_at, -it.message.uid))
    for found in newest_first:
        message = found.message
        label = _found_label(found, trust_reading)
        if label is None:
            message.settling = _agrees(found)
        elif room[label]:
            room[label] -= 1
            message.label = label
            message.reason = VoteReason.FOUND_REPORTED if found.role in _REPORTS else reason
        else:
            message.taught = True  # Otherwise a later pass would learn it as settled mail.


def _found_label(found: FoundMessage, trust_reading: bool) -> Label | None:
    message = found.message
    if found.role in _REPORTS:
        return _REPORTS[found.role]
    marked = _keyword_label(message.keywords)
    if message.flagged and marked is Label.HAM:
        return Label.HAM
    if message.in_junk or marked is Label.SPAM:
        return None if message.flagged else Label.SPAM
    is_kept = message.is_read and trust_reading and found.role in _KEEPS_GOOD_MAIL
    return Label.HAM if is_kept else None


def _agrees(found: FoundMessage) -> bool:
    """Tell whether the message was read, and lies unchallenged where our verdict put it."""
    message = found.message
    if message.flagged:
        return message.is_read and message.in_junk and not message.keywords & ~SPAM_KEYWORDS
    is_kept = found.role in _KEEPS_GOOD_MAIL
    return message.is_read and is_kept and not message.keywords & SPAM_KEYWORDS


def _keyword_label(keywords: int) -> Label | None:
    says_spam, says_ham = bool(keywords & SPAM_KEYWORDS), bool(keywords & ~SPAM_KEYWORDS)
    if says_spam == says_ham:
        return None
    return Label.SPAM if says_spam else Label.HAM
