"""What a user's handling of a message says about it. No I/O happens here."""

from collections.abc import Iterable, Mapping, Sequence
from enum import StrEnum

from msgspec import Struct

from nbmilter.learning.mailbox.marks import FilterMarks
from nbmilter.records import Label
from nbmilter.store.imap_state import GONE, JudgedAs, KnownMessage, LeftAs, VoteReason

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
KEPT_ROLES = (*_KEEPS_GOOD_MAIL, FolderRole.OWN)
_JUNKED = Label.SPAM, VoteReason.CORRECTED

# This many of a folder's newest messages show what it is for.
FOLDER_SAMPLE = 100

FIRST_SYNC = (VoteReason.FOUND, VoteReason.FOUND_REPORTED, VoteReason.FOUND_LEFT)
LEFT_ALONE = (VoteReason.LEFT, VoteReason.FOUND_LEFT)
AGREEMENTS = (VoteReason.FOUND, VoteReason.AGREED, *LEFT_ALONE)
Opinion = tuple[Label, VoteReason]


class FoundMessage(Struct, gc=False):
    """A message as it lies now. `is_new` if it has entered the folder since the last pass."""

    message: KnownMessage
    role: FolderRole
    is_new: bool
    marks: FilterMarks = FilterMarks()  # Not read again when only its flags have changed.
    written_at: float | None = None  # Its Date, if it never went through nbmilter.


class Circumstances(Struct, frozen=True, gc=False):
    """What the rest of the account shows about how a message came to lie where it does."""

    left_junk: bool = False  # It was filed into Junk and taken out again between two passes.
    left_inbox: bool = False  # It was delivered to Inbox and taken out again between two passes.
    filed_unseen: bool = False  # Likewise, and it is in a folder of the user's own.
    left_reports: bool = False  # It has just left a learn-spam folder.
    junk_copy_left: bool = False  # It has just left Junk.
    original_left: bool = False  # It was copied into Junk, and the original has just gone.
    stays_behind: bool = False  # It is also still where it was last seen.
    among_good_mail: bool = False  # Its folder is the user's own, and `mostly_passed`.


def keyword_bits(flags: Iterable[str]) -> int:
    return sum({_BITS.get(flag.lower(), 0) for flag in flags})


def mostly_passed(mail: Sequence[FoundMessage]) -> bool:
    """Tell whether a folder holds good mail. Mail that we never saw does not speak for it."""
    passed = sum(
        it.marks.passed and not it.message.in_junk and not it.message.keywords & SPAM_KEYWORDS
        for it in mail
    )
    return 2 * passed > len(mail)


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


def follow(before: KnownMessage | None, found: FoundMessage, how: Circumstances) -> KnownMessage:
    """Return what to remember of a message, with the vote that is to be cast on it, if any."""
    message = found.message
    if before is None:
        # Flagged mail in Junk was delivered there, as far as anyone can tell.
        was_in_junk = how.left_junk or (message.in_junk and (message.flagged or not found.is_new))
        new_keywords = message.keywords
    elif not found.is_new and before.in_junk != message.in_junk:
        return before  # The message was copied, and only the source's flags have changed.
    elif _is_original_of_copy(before, found, how):
        before.original_folder, before.original_uid = message.folder, message.uid
        return before
    else:
        was_in_junk = before.in_junk
        new_keywords = message.keywords & ~before.keywords
        message.taught, message.not_before = before.taught, before.not_before
        message.label, message.reason = before.label, before.reason
        if found.role is FolderRole.JUNK:
            note_original(message, before, stays_behind=how.stays_behind)
    if was_in_junk and found.is_new and found.role is FolderRole.OWN and not how.among_good_mail:
        message.in_junk = True  # The user may be sorting spam. A later move can still rescue it.
    # Only a move to Inbox withdraws a report, because handled reports are often archived.
    is_withdrawn = how.left_reports and found.is_new and found.role is FolderRole.INBOX
    role = FolderRole.LEARN_HAM if is_withdrawn else found.role
    if opinion := opinion_of(
        FolderRole.JUNK if message.in_junk else role,
        flagged=message.flagged,
        entered=found.is_new,
        was_in_junk=was_in_junk,
        new_keywords=new_keywords,
    ):
        message.label, message.reason = opinion
        message.not_before = 0
        is_first_seen = before is None and found.is_new and found.role is FolderRole.JUNK
        if is_first_seen and opinion == _JUNKED and _was_filed_by_a_filter(found.marks, how):
            message.reason = VoteReason.AGREED
    message.settling = not message.taught and _agrees(found)
    was_moved = before.folder != message.folder if before else how.filed_unseen
    _leave(found, was_filed=was_moved or bool(before and before.left_as is LeftAs.FILED))
    return message


def last_use(
    mail: Iterable[FoundMessage], known: Mapping[int, KnownMessage], last_pass: float
) -> float:
    """Return a time at or after which the user has read one of these messages, or 0."""

    def was_opened(found: FoundMessage) -> bool:
        before = known.get(found.message.fingerprint)
        # Rules often mark mail as read while they file it.
        is_by_hand = not before.is_read if before else found.role in _KEEPS_GOOD_MAIL
        return found.message.is_read and is_by_hand

    times = (max(it.message.delivered_at, last_pass) for it in mail if was_opened(it))
    return max(times, default=0)


def _leave(found: FoundMessage, *, was_filed: bool) -> None:
    message = found.message
    message.left_as = None if message.taught or message.settling else _left_as(found, was_filed)
    message.awaits_review = message.left_as is not None


def _left_as(found: FoundMessage, was_filed: bool) -> LeftAs | None:
    message = found.message
    if found.role is FolderRole.JUNK:
        is_unchallenged = not message.keywords & ~SPAM_KEYWORDS and message.original_uid == GONE
        return LeftAs.JUNK if message.judged_as is JudgedAs.SPAM and is_unchallenged else None
    was_passed = message.judged_as in (JudgedAs.HAM, JudgedAs.UNSURE, JudgedAs.UNJUDGED)
    if not was_passed or message.in_junk or message.keywords & SPAM_KEYWORDS:
        return None
    if found.role is FolderRole.OWN:
        return LeftAs.FILED if was_filed or message.is_read else LeftAs.SORTED
    return LeftAs.UNREAD if found.role in _KEEPS_GOOD_MAIL else None


def note_original(copy: KnownMessage, before: KnownMessage, *, stays_behind: bool) -> None:
    """For a message in Junk, remember whether it also lies outside, and where."""
    if before.in_junk:
        copy.original_folder, copy.original_uid = before.original_folder, before.original_uid
    elif stays_behind:
        copy.original_folder, copy.original_uid = before.folder, before.uid


def _is_original_of_copy(before: KnownMessage, found: FoundMessage, how: Circumstances) -> bool:
    """Tell whether mail that turns up outside Junk came from the original, and is no rescue."""
    if not (before.in_junk and found.is_new and found.role in KEPT_ROLES):
        return False
    if how.original_left or before.original_uid != GONE:
        return how.original_left or not how.junk_copy_left
    # The original may be older than our memory. Mail that a filter put into Junk has none.
    return how.stays_behind and not (before.flagged or found.marks.spam_flag)


def _was_filed_by_a_filter(marks: FilterMarks, how: Circumstances) -> bool:
    """While we only observe, another filter is at work, whose header we may not know."""
    return marks.spam_flag or (marks.observed and not how.left_inbox)


def survey(mail: Iterable[FoundMessage], reason: VoteReason, *, trust_reading: bool) -> None:
    """Mark spam and ham for teaching, among mail whose history is unknown."""
    for found in mail:
        message = found.message
        if label := _found_label(found, trust_reading):
            message.label = label
            message.reason = VoteReason.FOUND_REPORTED if found.role in _REPORTS else reason
        else:
            message.settling = _agrees(found)
            _leave(found, was_filed=False)
        if found.written_at is not None:
            # Moving to a new server often gives all mail the same time of delivery.
            message.dated_at = min(message.dated_at, found.written_at)


def keep_newest(surveyed: Iterable[KnownMessage], most: int) -> None:
    """Leave the votes on the newest `most` spam and ham only."""
    room = dict.fromkeys(Label, most)
    for message in sorted(surveyed, key=lambda it: (-it.delivered_at, -it.uid)):
        if message.label is None or message.reason is VoteReason.LEFT:
            continue
        if room[message.label]:
            room[message.label] -= 1
        else:
            message.label = message.reason = None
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
        in_junk = found.role is FolderRole.JUNK and message.judged_as is not JudgedAs.OVERRULED
        return message.is_read and in_junk and not message.keywords & ~SPAM_KEYWORDS
    is_kept = found.role in _KEEPS_GOOD_MAIL
    return message.is_read and is_kept and not message.keywords & SPAM_KEYWORDS


def _keyword_label(keywords: int) -> Label | None:
    says_spam, says_ham = bool(keywords & SPAM_KEYWORDS), bool(keywords & ~SPAM_KEYWORDS)
    if says_spam == says_ham:
        return None
    return Label.SPAM if says_spam else Label.HAM
