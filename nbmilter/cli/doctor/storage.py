"""Checks of the state directory: who can read it, how much room it has, and its database."""

import os
import shutil
import time
from collections.abc import Iterator
from contextlib import closing

from nbmilter.config.settings import Settings
from nbmilter.config.values import DAY
from nbmilter.files import room_above_reserve
from nbmilter.records import Finding
from nbmilter.store.clock import clock_leap
from nbmilter.store.sql.opening import open_database

_LEAST_ROOM_BYTES = 500_000_000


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
    free = shutil.disk_usage(folder).free
    fix = "Free some space, or shorten quarantine.keep_days and history.keep_days."
    if (room := room_above_reserve(folder)) <= 0:
        text = f"the {free // 1_000_000} MB that are free are the reserve, so no mail is held"
        yield Finding("warn" if settings.database else "fail", "disk", text, fix)
    elif room < _LEAST_ROOM_BYTES:
        yield Finding("warn", "disk", f"only {free // 1_000_000} MB are free", fix)


def check_database(settings: Settings) -> Iterator[Finding]:
    with closing(open_database(settings)) as database:
        database.verify()
        database.probe()
        yield Finding("ok", "database", "it takes writes, and shows no damage")
        if leap := clock_leap(database, time.time()):
            text = f"it has leapt by {leap / DAY:+.1f} days, which expiry does not follow yet"
            fix = "If it is wrong, set it. After a long downtime, this passes in three days."
            yield Finding("warn", "clock", text, fix)


def _may_read(owner: os.stat_result, file: os.stat_result) -> bool:
    readable_by = 0o044 if file.st_gid == owner.st_gid else 0o004
    return owner.st_uid in (0, file.st_uid) or bool(file.st_mode & readable_by)
