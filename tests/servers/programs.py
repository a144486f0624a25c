"""Finding the real servers that tests run against."""

import os
import shutil
import tempfile
from pathlib import Path

import pytest


def require(program, *, as_root=False, also_in=()):
    """Return a program's path, or skip the test. In CI, a skip fails the run."""
    folders = [os.environ["PATH"], "/usr/sbin", *map(str, also_in)]
    path = shutil.which(program, path=os.pathsep.join(folders))
    if path is None:
        pytest.skip(f"{program} is not installed")
    if as_root and os.geteuid() != 0:
        pytest.skip(f"a private {program} needs root")
    return path


def public_folder(name):
    """Servers drop root, and then cannot enter pytest's own temporary folders."""
    folder = Path(tempfile.mkdtemp(prefix=f"nbmilter-{name}-"))
    folder.chmod(0o755)
    return folder
