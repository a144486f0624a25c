"""Checks of what is stored: who can read it, what the model knows, and who sees held mail."""

import os
import shutil
from collections.abc import Iterator

from nbmilter.config.settings import Settings
from nbmilter.filtering.signals.sender_lists import configured_rules
from nbmilter.learning.trainer import Trainer
from nbmilter.operations.status import read_status
from nbmilter.quarantine.digests.readers import readers_of
from nbmilter.records import Finding
from nbmilter.store.sender_rules import SenderRuleStore
from nbmilter.store.sql.opening import open_database
from nbmilter.store.web.accounts import OperatorStore

_LEAST_FREE_BYTES = 500_000_000


def check_permissions(settings: Settings) -> Iterator[Finding]:
    topic, folder, smtp = "permissions", settings.state_dir, settings.smtp
    for secret in (settings.database_password_file, smtp.tls_key):
        if secret and secret.exists() and secret.stat().st_mode & 0o004:
            yield Finding("warn", topic, f"anyone can read {secret}", f"chmod o= {secret}")
    if not folder.exists():
        yield Finding("ok", topic, f"{folder} will be made on first use")
        return
    status = folder.stat()
    for file in filter(None, (settings.database_password_file, smtp.tls_key, smtp.tls_certificate)):
        if file.exists() and not _may_read(status, file.stat()):
            text = f"the owner of {folder}, who runs the daemon, cannot read {file}"
            yield Finding("fail", topic, text, f"chown --reference={folder} {file}")
    if strays := [it.name for it in folder.iterdir() if it.lstat().st_uid != status.st_uid]:
        text = f"{', '.join(strays)} in {folder} belong to another user than the directory"
        yield Finding("fail", topic, text, f"chown -R --reference={folder} {folder}")
    elif status.st_mode & 0o077:
        yield Finding("warn", topic, f"{folder} is open to others", f"chmod 700 {folder}")
    else:
        yield Finding("ok", topic, f"{folder} is private")
    if (free := shutil.disk_usage(folder).free) < _LEAST_FREE_BYTES:
        fix = "Free some space, or shorten quarantine.keep_days and history.keep_days."
        yield Finding("warn", "disk", f"only {free // 1_000_000} MB are free", fix)


def _may_read(owner: os.stat_result, file: os.stat_result) -> bool:
    readable_by = 0o044 if file.st_gid == owner.st_gid else 0o004
    return owner.st_uid in (0, file.st_uid) or bool(file.st_mode & readable_by)


def check_model(settings: Settings) -> Iterator[Finding]:
    trainer = Trainer(settings, open_database(settings))
    trainer.catch_up()
    status = read_status(trainer)
    if status.ready:
        yield Finding("ok", "model", f"ready, with {status.spam:,} spam and {status.ham:,} ham")
    else:
        fix = "Run `nbmilter learn --spam PATH --ham PATH`, or `nbmilter imap sync`."
        yield Finding("warn", "model", f"untrained; it needs {status.missing}", fix)


def check_held_mail_is_seen(settings: Settings) -> Iterator[Finding]:
    topic = "held mail"
    has_page = bool(settings.web.listen)
    if has_page and not OperatorStore(open_database(settings)).names():
        has_page = False
        yield Finding("warn", "web", "the page is locked", "Run `nbmilter web password`.")
    # What one recipient would reject is held for them when another would not.
    if not (
        settings.policy.holds_mail or (settings.policy.rejects_mail and settings.release_route)
    ):
        yield Finding("ok", topic, "nothing is held")
    elif settings.digest.is_used or has_page:
        yield Finding("ok", topic, "shown in digests" if settings.digest.is_used else "on the page")
    else:
        fix = "Set digest.operator, or turn the page on: web.listen and `nbmilter web password`."
        yield Finding("warn", topic, "mail can be held, but nobody is shown it", fix)


def check_digests(settings: Settings) -> Iterator[Finding]:
    if settings.digest.has_mailboxes:
        readers_of(settings.digest, ["nobody@example.invalid"])
        if settings.web.listen and settings.web.url:
            yield Finding("ok", "digests", f"they link to {settings.web.url}")
        else:
            text = "recipients have no link that they can reach to release their mail"
            yield Finding("warn", "digests", text, "Set web.listen and web.url.")


def check_sender_lists(settings: Settings) -> Iterator[Finding]:
    rules = [*configured_rules(settings), *SenderRuleStore(open_database(settings)).all()]
    needs_results = any(rule.allow and not rule.unauthenticated for rule in rules)
    if needs_results and not settings.classifier.trusted_authserv_ids:
        text = "allow entries cannot match, because no Authentication-Results header is trusted"
        fix = "Name your mail host in classifier.trusted_authserv_ids."
        yield Finding("warn", "sender lists", text, fix)
