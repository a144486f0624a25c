"""One connection to one mailbox. It opens folders read-only, so it cannot change a flag.

See RFC 3501, 6.3.2 (EXAMINE), RFC 2342, 5 (NAMESPACE) and RFC 7162, 3.1 (CONDSTORE).
Every failure leaves as an ImapError that holds no secret.
"""

import logging
import random
import ssl
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import Any

from imapclient.exceptions import IMAPClientAbortError, IMAPClientError

from nbmilter.config.imap import ImapSettings
from nbmilter.imap.accounts import Account, read_secret
from nbmilter.imap.connection.client import PatchedImapClient, is_connection_lost
from nbmilter.imap.connection.refusals import is_temporary
from nbmilter.imap.failures import Cause, ImapError, SearchRefusedError
from nbmilter.imap.folders import Folder, ListedFolder, sent_folders, usable_folders
from nbmilter.learning.mailbox.rules import FolderRole
from nbmilter.store.imap_state import FolderCursor
from nbmilter.text import printable

log = logging.getLogger(__name__)
# At lower levels the library writes out the whole conversation.
logging.getLogger("imapclient").setLevel(logging.WARNING)

Fetched = dict[int, dict[bytes, Any]]

# imaplib refuses a line over 1 MB, and a search is answered in one line.
_MESSAGES_A_SEARCH = 50_000
_SEARCH_OVERLAP = 1000
# More unreadable messages than this suggest a failing disk, so the pass fails and skips no more.
_MOST_UNREADABLE = 10


class ImapSession:
    """A logged-in connection, as a context manager."""

    def __init__(self, account: Account, settings: ImapSettings) -> None:
        self.account = account
        self._timeout = settings.timeout_seconds
        self._by_hand = account.entry.folders or settings.folders
        self._secret = ""
        self._client: Any = None
        self._open: tuple[Folder, int] | None = None
        self._messages = 0
        self._folders_with_mail: list[Folder] = []
        self._has_hung_up = False
        self._refusal = ""
        self.unreadable: set[tuple[Folder, int]] = set()
        """The folder and the UID of each message that `fetch` has had to leave out."""

    def __enter__(self) -> "ImapSession":
        self._connect()
        return self

    def __exit__(self, failure: object, *_: object) -> None:
        if not failure:
            with suppress(IMAPClientError, OSError):
                self._client.logout()
        self._disconnect()

    def offers(self, capability: str) -> bool:
        with self._failing_as(Cause.SESSION, "cannot read capabilities"):
            return bool(self._client.has_capability(capability))

    def listing(self) -> dict[str, ListedFolder]:
        with self._failing_as(Cause.SESSION, "cannot list folders"):
            shared: tuple[str, ...] = ()
            if self.offers("NAMESPACE"):
                spaces = self._client.namespace()
                others = (*(spaces.other or ()), *(spaces.shared or ()))
                shared = tuple(prefix for prefix, _ in others if prefix)
            return {
                name: ListedFolder(
                    {attribute.decode().lower() for attribute in attributes},
                    delimiter := (separator or b"").decode(),
                    f"{name}{delimiter}".startswith(shared),
                )
                for attributes, separator, name in self._client.list_folders()
            }

    def folders(self, listing: dict[str, ListedFolder]) -> list[Folder]:
        return usable_folders(listing, self._by_hand)

    def sent_folders(self, listing: dict[str, ListedFolder]) -> list[Folder]:
        return sent_folders(listing, self._by_hand)

    def status(self, folder: Folder) -> FolderCursor | None:
        """Return None for a folder that the server lists but will not show."""
        items = [b"UIDVALIDITY", b"UIDNEXT", b"MESSAGES"]
        if self.offers("CONDSTORE"):
            items.append(b"HIGHESTMODSEQ")
        with self._failing_as(Cause.SESSION, f"cannot look at {folder.name}"):
            try:
                found = self._client.folder_status(folder.name, items)
            except IMAPClientAbortError:
                raise
            except IMAPClientError as error:
                if is_temporary(str(error)):
                    raise
                self._warn(f"skipping {folder.name}: {error}")
                return None
            validity, next_uid, messages = (found[item] for item in items[:3])
            if messages:
                self._folders_with_mail.append(folder)
            modseq = found.get(b"HIGHESTMODSEQ", 0)
            return FolderCursor(
                folder.role is FolderRole.JUNK, validity, next_uid, messages, modseq
            )

    def examine(self, folder: Folder, uid_validity: int | None = None) -> list[str]:
        """Open a folder, and return the flags that it can hold (RFC 3501, 7.2.6)."""
        with self._failing_as(Cause.SESSION, f"cannot open {folder.name}"):
            found = self._client.select_folder(folder.name, readonly=True)
            self._open, self._messages = (folder, found[b"UIDVALIDITY"]), found[b"EXISTS"]
        if uid_validity not in (None, found[b"UIDVALIDITY"]):
            raise ImapError(Cause.SESSION, f"{folder.name} was recreated while it was being read")
        return [flag.decode("latin-1") for flag in found.get(b"FLAGS", ())]

    def search(self, criteria: str) -> list[int]:
        """Return the UIDs that match in the open folder, in rising order."""
        uids: set[int] = set()
        with self._failing_as(Cause.SESSION, "cannot search"):
            if self._messages <= _MESSAGES_A_SEARCH:
                return sorted(self._search(criteria.split()))
            for first in range(1, self._messages + 1, _MESSAGES_A_SEARCH):
                # Messages are renumbered when another client expunges between two searches.
                start = max(1, first - _SEARCH_OVERLAP)
                end = first + _MESSAGES_A_SEARCH
                span = f"{start}:{end if end < self._messages else '*'}"
                uids.update(self._search([span, *criteria.split()]))
        return sorted(uids)

    def bodies(self, uids: Sequence[int]) -> dict[int, bytes]:
        found = self.fetch(uids, ["BODY.PEEK[]"])
        return {uid: body for uid, items in found.items() if (body := items.get(b"BODY[]"))}

    def fetch(self, uids: Sequence[int], items: Sequence[str]) -> Fetched:
        """Messages that have gone, and a few that the server cannot read, are left out.

        A message is blamed only if it is refused twice, and another one is served in between.
        """
        if (found := self._fetch_unless_refused(uids, items)) is not None:
            return found
        serves_others = self._serves_another(uids[0], items)
        if serves_others is not False:
            if half := len(uids) // 2:
                return self.fetch(uids[:half], items) | self.fetch(uids[half:], items)
            if (found := self._fetch_unless_refused(uids, items)) is not None:
                return found
        if not serves_others or len(self.unreadable) == _MOST_UNREADABLE:
            refusal = self._without_secret(self._refusal)
            raise ImapError(Cause.SESSION, f"cannot fetch: {refusal}")
        assert self._open
        self.unreadable.add((self._open[0], uids[0]))
        self._warn(f"skipping UID {uids[0]} in {self._open[0].name}: {self._refusal}")
        self._reconnect_if_needed()
        return {}

    def _fetch_unless_refused(self, uids: Sequence[int], items: Sequence[str]) -> Fetched | None:
        self._reconnect_if_needed()
        with self._failing_as(Cause.SESSION, "cannot fetch"):
            try:
                found: Fetched = self._client.fetch(uids, items)
                return found
            except IMAPClientError as error:
                if is_connection_lost(error) or is_temporary(str(error)):
                    raise
                # Dovecot hangs up on a damaged message, where other servers say NO.
                self._has_hung_up = isinstance(error, IMAPClientAbortError)
                self._refusal = str(error)
                return None

    def _serves_another(self, suspect: int, items: Sequence[str]) -> bool | None:
        """Tell a bad message from a bad server. Return None if there is no other message."""
        self._reconnect_if_needed()
        assert self._open
        opened = self._open
        others = [uid for uid in self.search("ALL") if uid != suspect]
        elsewhere = [it for it in self._folders_with_mail if it != opened[0]]
        # The choice is random, so that a second damaged message cannot fail every pass.
        for uid in random.sample(others, min(len(others), 2)):
            if self._fetch_unless_refused([uid], items) is not None:
                return True
        if not elsewhere:
            return False if others else None
        self._reconnect_if_needed()
        self.examine(random.choice(elsewhere))
        newest = self.search("ALL")[-1:]
        if not newest or self._fetch_unless_refused(newest, items) is None:
            return False
        self.examine(*opened)
        return True

    def _reconnect_if_needed(self) -> None:
        if self._has_hung_up:
            assert self._open
            self._disconnect()
            self._connect()
            self._has_hung_up = False
            self.examine(*self._open)

    def _search(self, criteria: list[str]) -> list[int]:
        try:
            return list(self._client.search(criteria))
        except IMAPClientError as error:
            if isinstance(error, IMAPClientAbortError) or is_temporary(str(error)):
                raise
            # The library appends advice for programmers.
            refusal = self._without_secret(str(error)).partition("\n")[0]
            raise SearchRefusedError(Cause.SESSION, f"cannot search: {refusal}") from None

    def start_idling(self) -> None:
        with self._failing_as(Cause.SESSION, "cannot use IDLE"):
            self._client.idle()

    def news(self, seconds: float) -> list[tuple[Any, ...]]:
        """Wait for what the server says unasked. Nothing, before the time is up, is a hang-up."""
        with self._failing_as(Cause.SESSION, "IDLE failed"):
            return list(self._client.idle_check(seconds))

    def stop_idling(self) -> None:
        with self._failing_as(Cause.SESSION, "IDLE failed"):
            self._client.idle_done()

    def _connect(self) -> None:
        entry = self.account.entry
        self._secret = read_secret(entry, self._timeout)
        with self._failing_as(Cause.TLS, f"cannot use ca_file {entry.ca_file}"):
            trust = None if entry.tls == "none" else _trust(entry.ca_file)
        try:
            with self._failing_as(Cause.CONNECT, "cannot connect", "check host, port and tls"):
                self._client = PatchedImapClient(
                    entry.server.host,
                    entry.server.port,
                    ssl=entry.tls == "implicit",
                    ssl_context=trust,
                    timeout=self._timeout,
                )
            # Local times without a zone are ambiguous when the clocks go back.
            self._client.normalise_times = False
            if entry.tls == "starttls":
                with self._failing_as(Cause.TLS, "cannot start TLS"):
                    self._client.starttls(trust)
            fix = (
                f"check username and {'token_command' if entry.token_command else 'password_file'}"
            )
            with self._failing_as(Cause.LOGIN, "login failed", fix):
                self._log_in()
        except BaseException:
            self._disconnect()
            raise

    def _log_in(self) -> None:
        entry, login = self.account.entry, self.account.login
        if entry.token_command and self.offers("AUTH=XOAUTH2"):
            self._client.oauth2_login(login, self._secret)
        elif entry.token_command:
            self._client.oauthbearer_login(login, self._secret)
        elif self.offers("AUTH=PLAIN"):
            self._client.plain_login(entry.username, self._secret, entry.is_master and login)
        elif not self._secret.isascii():
            raise ImapError(Cause.LOGIN, "without AUTH=PLAIN the password must be ASCII")
        else:
            name = f"{login}*{entry.username}" if entry.is_master else login
            # imaplib quotes only the password.
            quoted = name.replace("\\", "\\\\").replace('"', '\\"')
            self._client.login(f'"{quoted}"', self._secret)

    def _disconnect(self) -> None:
        if self._client:
            with suppress(OSError):
                self._client.shutdown()

    def _warn(self, text: str) -> None:
        log.warning("imap: %s: %s", self.account, printable(self._without_secret(text)))

    def _without_secret(self, text: str) -> str:
        return text.replace(self._secret, "***")

    @contextmanager
    def _failing_as(self, kind: Cause, doing: str, fix: str = "") -> Iterator[None]:
        try:
            yield
        except ssl.SSLCertVerificationError as error:
            raise ImapError(
                Cause.TLS,
                f"the certificate is not trusted: {error.verify_message}",
                "set host to a name in the certificate, and ca_file if the authority is your own",
            ) from None
        # The library's parser raises the last two on a reply that it cannot make sense of.
        except (IMAPClientError, OSError, ValueError, LookupError) as error:
            cause = self._without_secret(getattr(error, "strerror", None) or str(error)).rstrip(".")
            if is_temporary(cause):
                kind, fix = Cause.BUSY, "try again later"
            raise ImapError(kind, f"{doing}: {cause}", fix) from None


@lru_cache
def _trust(ca_file: Path | None) -> ssl.SSLContext:
    """Loading the system's certificates takes longer than reading an unchanged account."""
    return ssl.create_default_context(cafile=ca_file)
