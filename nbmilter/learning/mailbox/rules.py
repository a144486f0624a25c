"""What a user's handling of a message says about it. No I/O happens here."""

from collections.abc import Iterable
from enum import StrEnum

from msgspec import Struct

from nbmilter.records import Label
from nbmilter.store.imap_state import Reason, Tracked

# A message's keywords are stored as one bit each, in this order.
KEYWORDS = ("$Junk", "Junk", "$NotJunk", "NonJunk", "NotJunk")
SPAM_KEYWORDS = 0b00011
_BITS = {keyword.lower(): 1 << place for place, keyword in enumerate(KEYWORDS)}


class FolderRole(StrEnum):
    INBOX = "inbox"
    ARCHIVE = "archive"
    OWN = "own"
    JUNK = "junk"
    LEARN_SPAM = "learn_spam"
    LEARN_HAM = "learn_ham"
    IGNORED = "ignored"


_REPORTS = {FolderRole.LEARN_SPAM: Label.SPAM, FolderRole.LEARN_HAM: Label.HAM}
_KEEPS_GOOD_MAIL = (FolderRole.INBOX, FolderRole.ARCHIVE)

Opinion = tuple[Label, Reason]


class Sighting(Struct, gc=False):
    """A message as it lies now. `is_new` if it has entered the folder since the last pass."""

    message: Tracked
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
        return (_REPORTS[role], Reason.REPORTED) if entered else None
    in_junk = role is FolderRole.JUNK
    # A move outranks keywords, which often stay behind from another mail program.
    if entered and in_junk != was_in_junk:
        label: Label | None = Label.SPAM if in_junk else Label.HAM
    else:
        label = _keyword_label(new_keywords)
    if label is None:
        return None
    contradicts = not flagged if label is Label.SPAM else flagged or was_in_junk
    return label, Reason.CORRECTED if contradicts else Reason.CONFIRMED


def follow(
    before: Tracked | None, sighting: Sighting, *, left_junk: bool, left_reports: bool
) -> Tracked:
    """Return what to remember of a message.

    `left_junk` if it passed through Junk unseen; `left_reports` if it has left a learn-spam folder.
    """
    message = sighting.message
    if before is None:
        # Flagged mail in Junk was delivered there, as far as anyone can tell.
        was_in_junk = left_junk or (message.in_junk and (message.flagged or not sighting.is_new))
        new_keywords = message.keywords
    elif not sighting.is_new and before.in_junk != message.in_junk:
        return before  # This is the original that a copy left behind.
    else:
        was_in_junk = before.in_junk
        new_keywords = message.keywords & ~before.keywords
        message.taught, message.not_before = before.taught, before.not_before
        message.label, message.reason = before.label, before.reason
    # Only Inbox takes a report back: reports that are done with get filed or archived.
    is_withdrawn = left_reports and sighting.is_new and sighting.role is FolderRole.INBOX
    if opinion := opinion_of(
        FolderRole.LEARN_HAM if is_withdrawn else sighting.role,
        flagged=message.flagged,
        entered=sighting.is_new,
        was_in_junk=was_in_junk,
        new_keywords=new_keywords,
    ):
        message.label, message.reason = opinion
        message.not_before = 0
    message.settling = not message.taught and _agrees(sighting)
    return message


def survey(sightings: list[Sighting], most: int, reason: Reason, *, trust_reading: bool) -> None:
    """Mark the newest `most` spam and ham for teaching, among mail whose history is unknown."""
    room = dict.fromkeys(Label, most)
    newest_first = sorted(sightings, key=lambda it: (-it.message.delivered_at, -it.message.uid))
    for sighting in newest_first:
        message = sighting.message
        label = _found_label(sighting, trust_reading)
        if label is None:
            message.settling = _agrees(sighting)
        elif room[label]:
            room[label] -= 1
            message.label = label
            message.reason = Reason.FOUND_REPORTED if sighting.role in _REPORTS else reason
        else:
            message.taught = True  # Or it would trickle in later, as settled mail.


def _found_label(sighting: Sighting, trust_reading: bool) -> Label | None:
    message = sighting.message
    if sighting.role in _REPORTS:
        return _REPORTS[sighting.role]
    marked = _keyword_label(message.keywords)
    if message.flagged and marked is Label.HAM:
        return Label.HAM
    if message.in_junk or marked is Label.SPAM:
        return None if message.flagged else Label.SPAM
    is_kept = message.is_read and trust_reading and sighting.role in _KEEPS_GOOD_MAIL
    return Label.HAM if is_kept else None


def _agrees(sighting: Sighting) -> bool:
    """Tell whether the message was read, and lies unchallenged where our verdict put it."""
    message = sighting.message
    if message.flagged:
        return message.is_read and message.in_junk and not message.keywords & ~SPAM_KEYWORDS
    is_kept = sighting.role in _KEEPS_GOOD_MAIL
    return message.is_read and is_kept and not message.keywords & SPAM_KEYWORDS


def _keyword_label(keywords: int) -> Label | None:
    says_spam, says_ham = bool(keywords & SPAM_KEYWORDS), bool(keywords & ~SPAM_KEYWORDS)
    if says_spam == says_ham:
        return None
    return Label.SPAM if says_spam else Label.HAM
