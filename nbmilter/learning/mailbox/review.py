"""Learning from mail that was left alone: in Junk, in a folder of one's own, or unread.

Nobody has vouched for such a message, so it teaches only if the rest of the mailbox bears it out.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import chain, zip_longest

from nbmilter.config.settings import Settings
from nbmilter.config.values import DAY
from nbmilter.learning.mailbox.rules import FOLDER_SAMPLE, SPAM_KEYWORDS
from nbmilter.records import Label
from nbmilter.store.imap_state import (
    GONE,
    NOBODY,
    JudgedAs,
    KnownMessage,
    LeftAs,
    MailboxStore,
    VoteReason,
)

STEADY_DAYS = 3
"""A sender whose mail came on this many different days keeps coming."""
# How long a message is remembered. Junk can be rescued from Trash, which rarely keeps it longer.
_MEMORY = 30 * DAY
# Unread mail waits this long for its sender to prove steady: three issues of a monthly.
_UNREAD_MEMORY = 100 * DAY
# This share of the daily cap is kept for mail that is read only after it has settled.
_KEPT_FOR_LATE_READING = 0.1
_IN_OWN_FOLDER = (LeftAs.FILED, LeftAs.SORTED)


class Review:
    """One look at the mail that has been left alone in an account for long enough."""

    def __init__(
        self,
        store: MailboxStore,
        unsaved: Mapping[int, KnownMessage],
        settled_before: float,
        used_at: float,
        *,
        is_first: bool = False,
    ) -> None:
        """`unsaved` is newer than the store. Mail that came after `used_at` was seen by nobody."""
        self._store = store
        self._unsaved = unsaved
        self._settled_before = settled_before
        self._ripe_before = min(settled_before, used_at)
        self._is_first = is_first
        self._loaded = dict(unsaved)
        self._by_author: dict[int, list[KnownMessage]] = defaultdict(list)
        self._junked: set[int] = set()
        self.changed: dict[int, KnownMessage] = {}
        """The messages that are to be saved, by fingerprint."""
        stored = self._current(store.awaiting_review(self._ripe_before))
        ripe = [it for it in stored if it.awaits_review and self._is_ripe(it)]
        for message in ripe:
            message.awaits_review = False
            self.changed[message.fingerprint] = message
        self.borne_out = self._bear_out(ripe) if ripe else []
        """The messages that may teach, newest first."""

    def cast(self, daily_cap: int, spent: int) -> list[KnownMessage]:
        """Give votes to as many as the day's agreements have room for, and return the others."""
        found = [it for it in self.borne_out if self._is_first and not it.in_junk]
        capped = [it for it in self.borne_out if it.in_junk or not self._is_first]
        # Taking turns keeps a flood of one class from shutting out the other.
        classes = [it for it in capped if not it.in_junk], [it for it in capped if it.in_junk]
        in_turn = [it for it in chain.from_iterable(zip_longest(*classes)) if it]
        room = max(daily_cap - spent - self._kept_for_reading(daily_cap), 0) if capped else 0
        for reason, some in ((VoteReason.FOUND_LEFT, found), (VoteReason.LEFT, in_turn[:room])):
            for message in some:
                message.label, message.reason = label_if_left(message), reason
        for message in self.borne_out:
            message.left_as = None
            self.changed[message.fingerprint] = message
        return in_turn[room:]

    def _kept_for_reading(self, daily_cap: int) -> int:
        """Mail that was read has first call on the cap, also if it settles later today."""
        soon = self._settled_before + DAY
        read = sum(
            it.reason is VoteReason.AGREED or (it.settling and it.delivered_at <= soon)
            for it in self._current(self._store.waiting())
            if it.uid != GONE and it.reason is not VoteReason.FOUND
        )
        return read + int(_KEPT_FOR_LATE_READING * daily_cap)

    def _current(self, stored: Iterable[KnownMessage]) -> list[KnownMessage]:
        """Add the unsaved messages to these, with one object for each message."""
        known = {it.fingerprint: self._loaded.setdefault(it.fingerprint, it) for it in stored}
        return list((known | dict(self._unsaved)).values())

    def _is_ripe(self, message: KnownMessage) -> bool:
        # A first sync takes read mail at any age.
        is_filed = self._is_first and message.left_as is LeftAs.FILED
        is_old = is_filed or message.dated_at <= self._ripe_before
        return is_old and message.left_as is not None and not message.label

    def _bear_out(self, ripe: list[KnownMessage]) -> list[KnownMessage]:
        authors = self._meet(ripe)
        # A sender's latest message may show that the earlier ones were from a steady sender.
        earlier = [it for author in authors for it in self._by_author[author] if self._is_ripe(it)]
        mail = {it.fingerprint: it for it in (*ripe, *earlier) if it.uid != GONE}.values()
        own_folders = {it.folder for it in mail if it.left_as in _IN_OWN_FOLDER}
        good_folders = set(filter(self._holds_good_mail, own_folders))
        kept = [it for author in authors for it in self._by_author[author] if not _is_junked(it)]
        read = [it for it in kept if it.is_read]
        welcome = {it.author for it in kept if _is_welcome(it)}
        read_routes = {it.route for it in read}
        days = Counter(route for route, _ in {(it.route, it.dated_at // DAY) for it in kept})

        def is_borne_out(message: KnownMessage) -> bool:
            if message.left_as is LeftAs.JUNK:
                return message.author not in welcome
            if message.author in self._junked:
                return False
            if message.left_as in _IN_OWN_FOLDER and message.folder not in good_folders:
                return False
            if message.left_as is LeftAs.FILED:
                return True
            is_known = message.route in read_routes
            if message.author == NOBODY or (message.judged_as is JudgedAs.UNSURE and not is_known):
                return False
            is_steady = days[message.route] >= STEADY_DAYS
            return is_steady or (is_known and message.left_as is LeftAs.SORTED)

        return sorted(filter(is_borne_out, mail), key=lambda it: (-it.dated_at, -it.uid))

    def _meet(self, mail: Sequence[KnownMessage]) -> set[int]:
        """Load what is remembered of these messages' authors, and return them."""
        authors = {it.author for it in mail} - {NOBODY}
        new = authors - self._by_author.keys()
        self._junked |= self._store.junked_elsewhere(list(new), SPAM_KEYWORDS)
        for message in self._current(self._store.by_author(list(new))):
            if message.author in new:
                self._by_author[message.author].append(message)
                if _is_junked(message):
                    self._junked.add(message.author)
        return authors

    def _holds_good_mail(self, folder: int) -> bool:
        """Spam that someone has sorted was flagged or junked, or else comes from strangers."""
        stored = self._current(self._store.newest_in(folder, FOLDER_SAMPLE))
        inside = [it for it in stored if it.folder == folder and it.uid != GONE]
        sample = sorted(inside, key=lambda it: it.uid)[-FOLDER_SAMPLE:]
        self._meet(sample)

        def speaks_for_it(message: KnownMessage) -> bool:
            if _is_junked(message) or message.author in self._junked:
                return False
            is_familiar = len(self._by_author.get(message.author, ())) > 1
            could_be_good = message.judged_as in (JudgedAs.UNJUDGED, JudgedAs.UNSURE)
            return message.judged_as is JudgedAs.HAM or (could_be_good and is_familiar)

        return 2 * sum(map(speaks_for_it, sample)) > len(sample)


def forget_old_mail(store: MailboxStore, settings: Settings, now: float) -> None:
    before = now - _MEMORY - settings.imap.settle_days * DAY
    # A stale $Junk on rescued mail must not look new when that mail is moved again.
    marked_before = now - settings.ledger.keep_days * DAY
    store.prune(before, SPAM_KEYWORDS, marked_before, now - _UNREAD_MEMORY)


def label_if_left(message: KnownMessage) -> Label:
    return Label.SPAM if message.in_junk else Label.HAM


def _is_junked(message: KnownMessage) -> bool:
    return message.in_junk or bool(message.keywords & SPAM_KEYWORDS)


def _is_welcome(kept: KnownMessage) -> bool:
    """Tell whether mail outside Junk was read, filed or rescued."""
    was_taught = kept.taught or kept.label is Label.HAM
    return kept.is_read or was_taught or kept.left_as is LeftAs.FILED
