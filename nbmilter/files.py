"""Files in the state directory: private, replaced atomically, and owned by the directory's owner.

The last rule is what lets `sudo nbmilter learn` leave the state usable by the service.
"""

import fcntl
import math
import os
import shutil
import time
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from pathlib import Path

from nbmilter.errors import LockedError, StoreError

_DAEMON_LOCK = "daemon.lock"
_SECONDS_FOR_A_SUSPENDED_HOLDER = 2
_LARGEST_RESERVE_BYTES = 500_000_000


def open_private(path: Path) -> int:
    """Open or create a file for reading and writing, and return its descriptor."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        # Root must not be led through a link that the service's user has planted.
        descriptor = os.open(path, os.O_RDWR | os.O_CREAT | os.O_NOFOLLOW, 0o600)
    except PermissionError:
        raise StoreError(f"cannot open {path}: permission denied; run this with sudo") from None
    except OSError as error:
        raise StoreError(f"cannot open {path}: {error.strerror}") from None
    if os.geteuid() == 0:
        directory = path.parent.stat()
        if os.fstat(descriptor).st_uid != directory.st_uid:
            os.fchown(descriptor, directory.st_uid, directory.st_gid)
    return descriptor


@contextmanager
def file_lock(
    path: Path, *, wait: bool = True, shared: bool = False, seconds: float = math.inf
) -> Iterator[bool]:
    """Exclude other threads and processes. Yields whether the lock was had.

    A wait ends in LockedError after `seconds`, or once the holder is seen to be suspended.
    """
    descriptor = open_private(path)
    try:
        held = try_lock(descriptor, shared=shared)
        if wait and not held:
            held = _await_lock(path, descriptor, shared, seconds)
        if held and not shared:
            with suppress(OSError):  # A full disk costs only the name in a waiter's error.
                os.pwrite(descriptor, b"%10d" % os.getpid(), 0)
        yield held
    finally:
        # Closing alone would leave it locked while a forked child has the descriptor.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
        os.close(descriptor)


def try_lock(descriptor: int, *, shared: bool = False) -> bool:
    try:
        fcntl.flock(descriptor, (fcntl.LOCK_SH if shared else fcntl.LOCK_EX) | fcntl.LOCK_NB)
    except BlockingIOError:
        return False
    return True


def _await_lock(path: Path, descriptor: int, shared: bool, seconds: float) -> bool:
    """flock has no time-out, so this polls, more slowly once the wait has grown long."""
    started = time.monotonic()
    while not try_lock(descriptor, shared=shared):
        waited = time.monotonic() - started
        if waited > min(seconds, _SECONDS_FOR_A_SUSPENDED_HOLDER):
            holder = os.pread(descriptor, 10, 0).decode(errors="replace").strip()
            if _is_suspended(holder):
                raise LockedError(
                    f"{path} is locked by process {holder}, which is suspended; "
                    "resume it with `fg`, or end it"
                )
            if waited > seconds:
                raise LockedError(f"{path} has been locked for {seconds:g} s by process {holder}")
        time.sleep(0.001 if waited < 1 else 0.01)
    return True


def _is_suspended(pid: str) -> bool:
    with suppress(OSError, ValueError):
        # The state follows the command's name, which is in parentheses (proc_pid_stat(5)).
        return Path(f"/proc/{int(pid)}/stat").read_bytes().rpartition(b") ")[2].startswith(b"T")
    return False


def room_above_reserve(state_dir: Path) -> int:
    """Return the free bytes that mail may take. The rest is for the index, lessons and deleting."""
    disk = shutil.disk_usage(state_dir)
    return disk.free - min(disk.total // 4, _LARGEST_RESERVE_BYTES)


def sync_folder(folder: Path) -> None:
    """Make a rename in `folder` survive a power cut."""
    descriptor = os.open(folder, os.O_RDONLY)
    try:
        os.fsync(descriptor)
    finally:
        os.close(descriptor)


def as_daemon(state_dir: Path) -> AbstractContextManager[bool]:
    return file_lock(state_dir / _DAEMON_LOCK, shared=True)


def daemon_is_running(state_dir: Path) -> bool:
    with file_lock(state_dir / _DAEMON_LOCK, wait=False) as is_free:
        return not is_free


def replace_file(path: Path, content: bytes) -> None:
    draft = path.with_name(f"{path.name}.new")
    with file_lock(path.with_name(f"{path.name}.lock")):
        try:
            with os.fdopen(open_private(draft), "wb") as file:
                file.truncate()
                file.write(content)
                file.flush()
                os.fsync(file.fileno())
            draft.replace(path)
        except OSError as error:
            raise StoreError(f"cannot write {path}: {error.strerror}") from None
