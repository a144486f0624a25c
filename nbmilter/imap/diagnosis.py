"""What `doctor` says about IMAP: it sends the commands of a pass, and shows the folders it uses."""

from collections.abc import Iterator
from functools import partial

from msgspec.structs import replace

from nbmilter.config.imap import AccountSettings, ImapSettings
from nbmilter.config.settings import Settings
from nbmilter.imap.accounts import Account, AccountList
from nbmilter.imap.connection.session import ImapSession
from nbmilter.imap.failures import Cause, ImapError
from nbmilter.imap.folders import Folder
from nbmilter.imap.polling.folder_reader import FolderReader
from nbmilter.imap.sync import for_each_account
from nbmilter.learning.mailbox.rules import FolderRole
from nbmilter.records import Finding
from nbmilter.text import printable

_TOPIC = "imap"
_USERS_TRIED_A_LIST = 5
_OWN_FOLDERS_TRIED = 3
_NAMES_SHOWN = 3
_HEADINGS = {
    FolderRole.JUNK: "spam from",
    FolderRole.INBOX: "ham from",
    FolderRole.ARCHIVE: "ham from",
    FolderRole.LEARN_SPAM: "reported spam from",
    FolderRole.LEARN_HAM: "reported ham from",
    FolderRole.OWN: "rescues to",
}


def diagnose(settings: Settings) -> Iterator[Finding]:
    for finding in _findings(settings):
        # An ImapError's fix is a clause, and `doctor` prints whole sentences.
        fix = finding.fix and f"{finding.fix[0].upper()}{finding.fix[1:]}."
        yield replace(finding, fix=fix)


def _findings(settings: Settings) -> Iterator[Finding]:
    accounts, failures = AccountList(settings.imap).read()
    for failure in failures:
        yield Finding("fail", _TOPIC, failure.text, failure.fix or "correct the list of users")
    tried: list[Account] = []
    for entry in dict.fromkeys(settings.imap.accounts):
        users = [account for account in accounts if account.entry == entry]
        tried += users[:_USERS_TRIED_A_LIST]
        if entry.is_master and (users or not failures):
            yield _describe_list(entry, len(users))
    results = dict(for_each_account(tried, partial(_examine, settings.imap)))
    for account in tried:
        if isinstance(result := results[account], ImapError):
            fix = result.fix or "correct this entry of imap.accounts"
            yield Finding("fail", _TOPIC, f"{account}: {result.text}", fix)
        else:
            yield from result


def _describe_list(entry: AccountSettings, users: int) -> Finding:
    subject = f"master user {entry.username} on {entry.server}"
    if not users:
        return Finding("warn", _TOPIC, f"{subject} has no users", "list them, one a line")
    tried = min(users, _USERS_TRIED_A_LIST)
    return Finding("ok", _TOPIC, f"{subject}: trying {tried} of {users:,} listed")


def _examine(settings: ImapSettings, account: Account) -> list[Finding]:
    problems: list[tuple[str, str]] = []
    with ImapSession(account, settings) as session:
        listing = session.listing()
        folders = session.folders(listing)
        if account.entry.idle and not session.offers("IDLE"):
            problems.append(("the server does not offer IDLE", "set idle: false"))
        own = [folder for folder in folders if folder.role is FolderRole.OWN]
        tried = [folder for folder in folders if folder not in own] + own[:_OWN_FOLDERS_TRIED]
        cursors = {folder: session.status(folder) for folder in tried}
        for folder, now in cursors.items():
            if now:
                FolderReader(session, folder, now).try_every_command()
            elif folder not in own:
                fix = "grant the rights to look it up and read it"
                problems.append((f"{folder.name} cannot be read", fix))
        if not any(cursors.values()):
            raise ImapError(Cause.SESSION, "no folder can be read", "check the login's rights")
    if not any(folder.role is FolderRole.JUNK for folder in folders):
        problems.append(("no Junk folder", "create one, or name it in imap.folders.junk"))
    # Names for the whole site need not exist for every user.
    if account.entry.folders and not account.entry.is_master:
        problems += [
            (f"there is no folder {name}", "write its full name, as the server lists it")
            for name in account.entry.folders.all_names()
            if name not in listing and name.upper() != "INBOX"
        ]
    note = " (corrections only)" if account.is_among(settings.corrections_only) else ""
    if account.is_among(settings.role_users):
        note = " (role mailbox: only learn folders teach ham)"
    return [
        Finding("ok", _TOPIC, printable(f"{account}{note}: {_summary(folders)}")),
        *(Finding("warn", _TOPIC, printable(f"{account}: {text}"), fix) for text, fix in problems),
    ]


def _summary(folders: list[Folder]) -> str:
    groups: dict[str, list[str]] = {}
    for role, heading in _HEADINGS.items():
        groups.setdefault(heading, []).extend(it.name for it in folders if it.role is role)
    parts = []
    for heading, names in groups.items():
        if names:
            more = f" and {len(names) - _NAMES_SHOWN} more" if len(names) > _NAMES_SHOWN else ""
            parts.append(f"{heading} {', '.join(names[:_NAMES_SHOWN])}{more}")
    return "; ".join(parts) or "no folders to read"
