"""How far each mailbox has been read, where its mail was last seen, and what is yet to teach."""

import hashlib
from collections.abc import Collection, Sequence
from enum import StrEnum

from msgspec import Struct, convert
from msgspec.structs import astuple

from nbmilter.mail.addresses import mailbox_of
from nbmilter.records import Label
from nbmilter.store.sql.database import Database, SqlRow, batches, columns_of

GONE = 0  # No message has this UID.
NOBODY = 0  # The author of a message that names none, or several.


class VoteReason(StrEnum):
    """Why a message is to be taught."""

    FOUND = "found"  # It lay there at the first sync.
    AGREED = "agreed"  # It was left where it was.
    CORRECTED = "corrected"  # The user moved or marked it.
    CONFIRMED = "confirmed"  # It was moved or marked to match our verdict, maybe by a program.
    REPORTED = "reported"  # It was put into a learn folder.
    FOUND_REPORTED = "found-reported"  # It lay in one at the first sync.
    LEFT = "left"  # It was left alone, and the rest of the mailbox bears that out.
    FOUND_LEFT = "found-left"  # The same, at the first sync.


class JudgedAs(StrEnum):
    """What our model made of a message when it was delivered."""

    HAM = "ham"
    UNSURE = "unsure"
    SPAM = "spam"
    UNJUDGED = "unjudged"
    OVERRULED = "overruled"  # A signal, a low threshold or another filter decided where it went.


class LeftAs(StrEnum):
    """How a message lies that its reader has neither corrected nor agreed with."""

    JUNK = "junk"  # Flagged, and unread in Junk.
    FILED = "filed"  # In a folder of the user's own, where it was moved or read.
    SORTED = "sorted"  # Unread in such a folder, where a rule may have put it.
    UNREAD = "unread"  # In Inbox or Archive.


class AccountState(Struct):
    """What is remembered of an account as a whole."""

    read_at: float
    unfiled_at: float = 0  # When mail that we flagged was last delivered outside Junk.
    used_at: float = 0  # Its user has read mail at this time or later.


class FolderCursor(Struct, frozen=True):
    """A folder as it was last read. Without CONDSTORE, `modseq` is 0."""

    is_junk: bool
    uid_validity: int
    next_uid: int
    messages: int
    modseq: int


class KnownMessage(Struct, array_like=True, gc=False):
    """One delivery of a message, followed from folder to folder."""

    fingerprint: int
    folder: int
    uid: int
    size: int
    delivered_at: float
    flagged: bool
    in_junk: bool  # Or it went from there to a folder that does not make it good mail.
    is_read: bool
    keywords: int
    noted_at: float
    taught: bool = False
    settling: bool = False  # It is taught once it is old enough.
    label: Label | None = None  # With `reason`, a vote that is yet to be cast.
    reason: VoteReason | None = None
    not_before: float = 0
    # If it was copied into Junk, where the original still lies.
    original_folder: int = 0
    original_uid: int = GONE
    author: int = NOBODY
    route: int = 0  # Its author together with the network that it came from.
    dated_at: float = 0  # Its delivery, or at a first sync an earlier date that it bears.
    judged_as: JudgedAs | None = None
    left_as: LeftAs | None = None
    awaits_review: bool = False


def digest(data: bytes) -> int:
    return int.from_bytes(hashlib.blake2b(data, digest_size=8).digest(), signed=True)


def _replacing(key: str, *columns: str) -> str:
    changes = ", ".join(f"{column} = excluded.{column}" for column in columns)
    return f"ON CONFLICT ({key}) DO UPDATE SET {changes}"


_MESSAGES = f"SELECT {columns_of(KnownMessage)} FROM imap_messages WHERE account = ?"


def _tracked(rows: list[SqlRow]) -> list[KnownMessage]:
    # Not strict, because SQLite hands booleans back as numbers.
    return convert(rows, list[KnownMessage], strict=False)


def _person(user: str) -> int:
    return digest(user.lower().encode(errors="replace"))


class MailboxStore:
    """The stored cursors and messages of one account."""

    def __init__(self, database: Database, account: int, user: str) -> None:
        self._database = database
        self._account = account
        self._user = user

    def state(self) -> AccountState | None:
        """Return None until the first sync has looked through the account."""
        query = f"SELECT {columns_of(AccountState)} FROM imap_accounts WHERE id = ?"
        rows = self._database.rows(query, (self._account,))
        return AccountState(*rows[0]) if rows else None

    def cursors(self) -> dict[int, FolderCursor]:
        query = f"SELECT folder, {columns_of(FolderCursor)} FROM imap_folders WHERE account = ?"
        rows = self._database.rows(query, (self._account,))
        return {folder: FolderCursor(bool(is_junk), *rest) for folder, is_junk, *rest in rows}

    def save_progress(
        self, state: AccountState, moved: dict[int, FolderCursor], dropped: Collection[int]
    ) -> None:
        with self._database.transaction():
            self._database.execute_many(
                "DELETE FROM imap_folders WHERE account = ? AND folder = ?",
                [(self._account, folder) for folder in dropped],
            )
            self._database.insert(
                "imap_accounts",
                f"id, person, {columns_of(AccountState)}",
                [(self._account, _person(self._user), *astuple(state))],
                _replacing("id", "person", *AccountState.__struct_fields__),
            )
            self._database.insert(
                "imap_folders",
                f"account, folder, {columns_of(FolderCursor)}",
                [(self._account, folder, *astuple(cursor)) for folder, cursor in moved.items()],
                _replacing("account, folder", *FolderCursor.__struct_fields__),
            )

    def by_fingerprint(self, fingerprints: Sequence[int]) -> dict[int, KnownMessage]:
        query = f"{_MESSAGES} AND fingerprint IN"
        found = _tracked(self._database.rows_in(query, fingerprints, self._account))
        return {message.fingerprint: message for message in found}

    def by_uid(self, folder: int, uids: Sequence[int]) -> dict[int, KnownMessage]:
        query = f"{_MESSAGES} AND folder = ? AND uid IN"
        found = _tracked(self._database.rows_in(query, uids, self._account, folder))
        return {message.uid: message for message in found}

    def uids(self, folder: int, *, unread_only: bool = False, junk_only: bool = False) -> set[int]:
        query = f"SELECT uid FROM imap_messages WHERE account = ? AND folder = ? AND uid > {GONE}"
        query += " AND NOT is_read" if unread_only else ""
        query += " AND in_junk" if junk_only else ""
        return set(self._database.column(query, (self._account, folder)))

    def copied_to_junk(self) -> list[KnownMessage]:
        query = f"{_MESSAGES} AND original_uid > {GONE}"
        return _tracked(self._database.rows(query, (self._account,)))

    def waiting(self) -> list[KnownMessage]:
        """List the messages that have something to teach, now or later."""
        query = f"{_MESSAGES} AND (settling OR label IS NOT NULL)"
        return _tracked(self._database.rows(query, (self._account,)))

    def awaiting_review(self, dated_before: float) -> list[KnownMessage]:
        query = f"{_MESSAGES} AND awaits_review AND dated_at <= ?"
        return _tracked(self._database.rows(query, (self._account, dated_before)))

    def newest_in(self, folder: int, most: int) -> list[KnownMessage]:
        query = f"{_MESSAGES} AND folder = ? AND uid > {GONE} ORDER BY uid DESC LIMIT ?"
        return _tracked(self._database.rows(query, (self._account, folder, most)))

    def by_author(self, authors: Sequence[int]) -> list[KnownMessage]:
        query = f"{_MESSAGES} AND author IN"
        return _tracked(self._database.rows_in(query, authors, self._account))

    def junked_elsewhere(self, authors: Sequence[int], spam_keywords: int) -> set[int]:
        """Return those authors whose mail another account has in Junk, or has marked as junk."""
        query = (
            "SELECT DISTINCT author FROM imap_messages "
            "WHERE account <> ? AND (in_junk OR (keywords & ?) <> 0) AND author IN"
        )
        return {
            it for (it,) in self._database.rows_in(query, authors, self._account, spam_keywords)
        }

    def save(self, messages: Sequence[KnownMessage]) -> None:
        on_conflict = _replacing("account, fingerprint", *KnownMessage.__struct_fields__[1:])
        for some in batches(messages):
            rows = [(self._account, *astuple(message)) for message in some]
            with self._database.transaction():
                self._database.insert(
                    "imap_messages", f"account, {columns_of(KnownMessage)}", rows, on_conflict
                )

    def forget_folder(self, folder: int, *, keep_messages: bool) -> None:
        """Drop a folder's UIDs, which mean nothing once it is deleted or recreated."""
        verb = f"UPDATE imap_messages SET uid = {GONE}"
        verb = verb if keep_messages else "DELETE FROM imap_messages"
        self._database.execute(f"{verb} WHERE account = ? AND folder = ?", (self._account, folder))

    def prune(
        self, before: float, kept_keywords: int, marked_before: float, left_before: float
    ) -> None:
        """Forget old messages, except those in Junk now. Marked and unread ones stay longer."""
        self._database.execute(
            "DELETE FROM imap_messages WHERE account = ? AND noted_at < ? "
            f"AND NOT (in_junk AND uid > {GONE}) "
            "AND (in_junk OR (keywords & ?) = 0 OR noted_at < ?) "
            "AND (in_junk OR left_as IS NULL OR noted_at < ?)",
            (self._account, before, kept_keywords, marked_before, left_before),
        )


def read_times(database: Database) -> dict[int, float]:
    return dict(database.rows("SELECT id, read_at FROM imap_accounts"))


def drop_accounts_unread_since(database: Database, before: float) -> None:
    for account in database.column("SELECT id FROM imap_accounts WHERE read_at < ?", (before,)):
        with database.transaction():
            database.execute("DELETE FROM imap_messages WHERE account = ?", (account,))
            database.execute("DELETE FROM imap_folders WHERE account = ?", (account,))
            database.execute("DELETE FROM imap_accounts WHERE id = ?", (account,))


def erase_user(database: Database, user: str) -> None:
    """Forget a user's mail. The cursors stay, or the next pass would learn it all again."""
    database.execute(
        "DELETE FROM imap_messages WHERE account IN "
        "(SELECT id FROM imap_accounts WHERE person = ?)",
        (_person(user),),
    )
    # Others' mail from this address is still followed, but no longer as theirs.
    database.execute(
        f"UPDATE imap_messages SET author = {NOBODY}, route = 0 WHERE author = ?",
        (_person(mailbox_of(user)),),
    )
