"""Noting whom a user has written to, from the headers in their Sent folders."""

import time
from collections.abc import Collection, Iterable

from nbmilter.config.settings import Settings
from nbmilter.config.values import DAY
from nbmilter.imap.accounts import Account
from nbmilter.imap.connection.session import ImapSession
from nbmilter.imap.folders import Folder
from nbmilter.imap.polling.folder_reader import FolderReader
from nbmilter.mail.outgoing import SentHeader, canonical
from nbmilter.store.correspondence import CorrespondenceStore
from nbmilter.store.sql.database import Database, batches

MOST_A_PASS = 5000
"""Of more new messages than this in a folder, only the newest are read."""


def note_sent_mail(
    settings: Settings,
    database: Database,
    session: ImapSession,
    folders: Iterable[Folder],
    *,
    afresh: bool,
) -> None:
    if not settings.correspondents.keep_days:
        return
    account, store = session.account, CorrespondenceStore(database)
    oldest = time.time() - settings.correspondents.keep_days * DAY
    for folder in folders:
        if not (now := session.status(folder)):
            continue
        then = None if afresh else store.sent_cursor(account.id, folder.id)
        first = then[1] if then and then[0] == now.uid_validity and then[1] <= now.next_uid else 1
        if first >= now.next_uid:
            continue
        reader = FolderReader(session, folder, now)
        for uids in batches(reader.arrivals(first)[-MOST_A_PASS:]):
            headers = ((SentHeader(head), sent_at) for head, sent_at in reader.headers(uids))
            sent = (
                header.sent_by(account.user, _own_name(account, header), header.recipients, sent_at)
                for header, sent_at in headers
                if sent_at >= oldest and _is_written_by(account, header, settings.own_domains)
            )
            store.add(list(filter(None, sent)))
        store.save_sent_cursor(account.id, folder.id, account.user, now.uid_validity, now.next_uid)


def _is_written_by(
    account: Account, header: SentHeader, own_domains: Collection[str] | None
) -> bool:
    """People file the mail that they received beside their answers, forged spam included."""
    local, _, domain = header.author.partition("@")
    names = {canonical(account.user), canonical(account.login)}
    is_ours = domain in own_domains if own_domains else local in names
    return (is_ours or header.author in names) and not header.was_filtered


def _own_name(account: Account, header: SentHeader) -> str:
    """A user can put any header into Sent, and must not choose a colleague's correspondents."""
    is_their_address = header.author.partition("@")[0] == canonical(account.user)
    return header.author if is_their_address else account.user
