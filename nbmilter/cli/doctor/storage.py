"""Checks of the state directory: who can read it, and how much room it has."""

import os
import shutil
from collections.abc import Iterator

from nbmilter.config.settings import Settings
from nbmilter.records import Finding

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
