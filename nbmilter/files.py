"""Files in the state directory: private, replaced atomically, and owned by the directory's owner.

The last rule is what lets `sudo nbmilter learn` leave the state usable by the service.
"""

import fcntl
import os
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from nbmilter.errors import StoreError

_DAEMON_LOCK = "daemon.lock"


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
def file_lock(path: Path, *, wait: bool = True, shared: bool = False) -> Iterator[bool]:
    """Exclude other threads and processes. Yields whether the lock was had."""
    descriptor = open_private(path)
    try:
        try:
            kind = fcntl.LOCK_SH if shared else fcntl.LOCK_EX
            fcntl.flock(descriptor, kind | (0 if wait else fcntl.LOCK_NB))
            held = True
        except BlockingIOError:
            held = False
        yield held
    finally:
        # Closing alone would leave it locked while a forked child has the descriptor.
        fcntl.flock(descriptor, fcntl.LOCK_UN)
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
