"""The changes that `setup` proposes, and making them all or none."""

import os
import shutil
import tempfile
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from nbmilter.errors import NbmilterError, SettingsError
from nbmilter.files import sync_folder


@dataclass
class SetupStep:
    """What one program needs. With no `files`, it has nothing to change."""

    program: str
    lines: list[str] = field(default_factory=list)
    """The change as a person would make it."""
    notes: list[str] = field(default_factory=list)
    files: dict[Path, bytes] = field(default_factory=dict)
    """The whole new content of each file, in an order that is safe to stop in."""
    activate: Callable[[], None] = lambda: None
    """Puts the new files in force, and raises if the program does not work with them."""
    recover: Callable[[], None] = lambda: None
    """Puts the former files in force again."""


def apply_steps(steps: Sequence[SetupStep], backups: Path) -> Path:
    """Make the changes, and return the folder with the former files. A failure undoes them all."""
    backups.mkdir(parents=True, exist_ok=True)
    backup = Path(tempfile.mkdtemp(prefix=time.strftime("setup-%Y%m%d-%H%M%S-"), dir=backups))
    former = {path: path.read_bytes() for step in steps for path in step.files if path.exists()}
    for path in former:
        copy = backup / path.absolute().relative_to("/")
        copy.parent.mkdir(parents=True, exist_ok=True)
        shutil.copy2(path, copy)
    begun = []
    try:
        for step in steps:
            begun.append(step)
            for path, content in step.files.items():
                _write(path, content)
            step.activate()
    except BaseException as error:
        faults = [fault for step in reversed(begun) if (fault := _undo(step, former))]
        if not isinstance(error, NbmilterError | OSError | KeyboardInterrupt):
            raise
        outcome = "Every change was undone."
        if faults:
            outcome = f"Undoing failed too: {'; '.join(faults)}\nThe former files are in {backup}."
        cause = str(error) or "interrupted"
        raise SettingsError(f"{begun[-1].program}: {cause}\n{outcome}") from None
    return backup


def _undo(step: SetupStep, former: dict[Path, bytes]) -> str | None:
    """Return what went wrong, if anything, so that the other steps are still undone."""
    try:
        for path in reversed(step.files):
            if path not in former:
                with suppress(FileNotFoundError, NotADirectoryError):
                    path.unlink()
            elif path.read_bytes() != former[path]:
                _write(path, former[path])
        if step.files:
            step.recover()
    except (NbmilterError, OSError) as error:
        return f"{step.program}: {error}"
    return None


def _write(path: Path, content: bytes) -> None:
    """Replace a file at once. Its owner, its mode and a link that leads to it all stay."""
    path = path.resolve()
    if not path.parent.exists():
        path.parent.mkdir(parents=True)
        path.parent.chmod(0o755)
    descriptor, draft = tempfile.mkstemp(prefix=f".{path.name}.", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            file.write(content)
            file.flush()
            if path.exists():
                os.fchown(descriptor, path.stat().st_uid, path.stat().st_gid)
                shutil.copymode(path, draft)
            else:
                os.fchmod(descriptor, 0o755 if content.startswith(b"#!") else 0o644)
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    sync_folder(path.parent)
