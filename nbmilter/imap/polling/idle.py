"""Watching one account with IDLE, on a connection of its own.

IDLE covers one folder. Junk sees both kinds of move: mail that enters it and mail that leaves.
"""

import threading
import time
from collections.abc import Callable

from nbmilter.config.imap import ImapSettings
from nbmilter.imap.accounts import Account
from nbmilter.imap.connection.session import ImapSession
from nbmilter.imap.folders import Folder
from nbmilter.imap.retry import next_wait, report
from nbmilter.learning.mailbox.rules import FolderRole

# RFC 2177, 3 allows 29 minutes, but firewalls forget a silent connection sooner.
_RENEW_SECONDS = 300
_CHECK_SECONDS = 1.0
_NEWS = {b"EXISTS", b"EXPUNGE", b"FETCH"}
_INBOX = Folder("INBOX", FolderRole.INBOX)


def watch(
    account: Account, settings: ImapSettings, wake: Callable[[], None], stop: threading.Event
) -> None:
    wait = 0.0
    while not stop.wait(wait):
        try:
            with ImapSession(account, settings) as session:
                watched = None
                while not stop.is_set():
                    if (folder := _folder_to_watch(session)) != watched:
                        session.examine(watched := folder)
                    _idle(session, folder, wake, stop)
                    wait = 0
        except Exception as error:
            wait = next_wait(report(f"{account} (IDLE)", error), wait)


def _folder_to_watch(session: ImapSession) -> Folder:
    """Until the user has a Junk folder, the first move to it shows in Inbox."""
    listing = session.listing()
    junk = [folder for folder in session.folders(listing) if folder.role is FolderRole.JUNK]
    return min(junk, key=lambda it: "\\junk" not in listing[it.name].attributes, default=_INBOX)


def _idle(
    session: ImapSession, folder: Folder, wake: Callable[[], None], stop: threading.Event
) -> None:
    """Return when it is time to renew, or to look for Junk again."""
    session.start_idling()
    wake()  # For whatever happened while nobody was watching.
    renew_at = time.monotonic() + _RENEW_SECONDS
    while not stop.is_set() and (asked_at := time.monotonic()) < renew_at:
        news = session.news(_CHECK_SECONDS)
        if any(_NEWS.intersection(line[1:2]) for line in news):
            wake()
            if folder is _INBOX:
                break
        elif not news and time.monotonic() - asked_at < _CHECK_SECONDS / 2:
            break  # The library hides a hang-up, but ending IDLE then raises an error.
    session.stop_idling()
